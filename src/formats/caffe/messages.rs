//! The fields of Caffe's messages that we use, under their names and numbers in `caffe.proto`.

/// A decoded value. Every field is a list, as in the text format, so that an absent one is told from a zero.
pub enum Node {
    Number(f64),
    Text(Vec<u8>),
    Message(Vec<(&'static str, Vec<Node>)>),
}

impl From<i64> for Node {
    fn from(number: i64) -> Node {
        Node::Number(number as f64)
    }
}

impl From<f32> for Node {
    /// By way of its shortest decimal, so that a ratio of 0.3 is the 0.3 that was written.
    fn from(number: f32) -> Node {
        Node::Number(number.to_string().parse().unwrap_or(number.into()))
    }
}

impl From<Vec<u8>> for Node {
    fn from(text: Vec<u8>) -> Node {
        Node::Text(text)
    }
}

macro_rules! element {
    (int64) => { i64 };
    (float) => { f32 };
    (bytes) => { Vec<u8> };
    (message $name:ident) => { $name };
}

/// Each field is `name number kind`. Integers, booleans and enumerations are all `int64` on the wire.
macro_rules! messages {
    ($($name:ident { $($field:ident $tag:tt $kind:ident $($message:ident)?),* $(,)? })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        pub struct $name {$(
            #[prost($kind, repeated, tag = $tag)]
            $field: Vec<element!($kind $($message)?)>,
        )*}

        impl From<$name> for Node {
            fn from(message: $name) -> Node {
                let mut fields = vec![$((
                    stringify!($field).trim_start_matches("r#"),
                    message.$field.into_iter().map(Node::from).collect::<Vec<_>>(),
                )),*];
                fields.retain(|(_, values)| !values.is_empty());
                Node::Message(fields)
            }
        }
    )*};
}

messages! {
    Net { input_dim 4 int64, input_shape 8 message Shape }
    Shape { dim 1 int64 }
    Blob { num 1 int64, channels 2 int64, height 3 int64, width 4 int64, shape 7 message Shape }

    Layer {
        name 1 bytes, r#type 2 bytes, bottom 3 bytes, top 4 bytes,
        convolution_param 106 message Convolution, dropout_param 108 message Dropout,
        inner_product_param 117 message InnerProduct, lrn_param 118 message Lrn, pooling_param 121 message Pooling,
        relu_param 123 message Relu, softmax_param 125 message Softmax, flatten_param 135 message Flatten,
        input_param 143 message Input,
    }
    V1Layer {
        bottom 2 bytes, top 3 bytes, name 4 bytes, r#type 5 int64,
        convolution_param 10 message Convolution, dropout_param 12 message Dropout,
        inner_product_param 17 message InnerProduct, lrn_param 18 message Lrn, pooling_param 19 message Pooling,
        relu_param 30 message Relu, softmax_param 39 message Softmax,
    }
    V0Layer {
        name 1 bytes, r#type 2 bytes, num_output 3 int64, biasterm 4 int64, pad 7 int64, kernelsize 8 int64,
        group 9 int64, stride 10 int64, pool 11 int64, dropout_ratio 12 float, local_size 13 int64, alpha 14 float,
        beta 15 float, k 22 float,
    }

    Convolution {
        num_output 1 int64, bias_term 2 int64, pad 3 int64, kernel_size 4 int64, group 5 int64, stride 6 int64,
        pad_h 9 int64, pad_w 10 int64, kernel_h 11 int64, kernel_w 12 int64, stride_h 13 int64, stride_w 14 int64,
        axis 16 int64, dilation 18 int64,
    }
    Dropout { dropout_ratio 1 float }
    Flatten { axis 1 int64, end_axis 2 int64 }
    InnerProduct { num_output 1 int64, bias_term 2 int64, axis 5 int64, transpose 6 int64 }
    Input { shape 1 message Shape }
    Lrn { local_size 1 int64, alpha 2 float, beta 3 float, norm_region 4 int64, k 5 float }
    Pooling {
        pool 1 int64, kernel_size 2 int64, stride 3 int64, pad 4 int64, kernel_h 5 int64, kernel_w 6 int64,
        stride_h 7 int64, stride_w 8 int64, pad_h 9 int64, pad_w 10 int64, global_pooling 12 int64, round_mode 13 int64,
    }
    Relu { negative_slope 1 float }
    Softmax { axis 2 int64 }
}
