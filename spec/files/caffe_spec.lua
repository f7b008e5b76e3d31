local caffe = require 'spec.support.caffe'
local files = require 'spec.support.files'
local loadcaffe = require 'loadcaffe'
local support = require 'spec.support'

local path = files.scratch(before_each, after_each)

local print_, stderr, warnings = print, io.stderr, nil
-- luacheck: push ignore 122
before_each(function()
   warnings, _G.print = {}, function() end
   io.stderr = { write = function(_, ...) table.insert(warnings, table.concat { ... }) end }
end)
after_each(function() _G.print, io.stderr = print_, stderr end)
-- luacheck: pop

local function load(text, model, backend)
   os.remove(path 'net.prototxt')
   os.remove(path 'net.caffemodel')
   local bytes = type(model) == 'table' and caffe.message(model) or model
   return loadcaffe.load(files.write(path 'net.prototxt', text), files.write(path 'net.caffemodel', bytes), backend)
end

local function outline(net)
   local words = {}
   for i, module in ipairs(net.modules) do words[i] = module.name .. '=' .. torch.type(module) end
   return table.concat(words, ' ')
end

-- One network in each layout. By arithmetic, the convolution of INPUT is {{-1, 1, 3}, {7, 9, 11}, {15, 17, 19}} and its
-- negative less 1; pooling that rounds up leaves {9, 11, 17, 19} and zeros; and the product is {20, 18}.
local INPUT = torch.range(1, 16):view(1, 1, 4, 4)
local FILTERS = torch.FloatTensor { { { { 1, 0 }, { 0, 1 } } }, { { { -1, 0 }, { 0, -1 } } } }
local BIAS = torch.FloatTensor { -8, 7 }
local MATRIX = torch.FloatTensor { { 1, 1, 0, 0, 5, 5, 5, 5 }, { 0, 0, 0, 1, 0, 0, 0, 0 } }
local OFFSET = torch.FloatTensor { 0, -1 }
local EXPECTED = { 1 / (1 + math.exp(-2)), 1 / (1 + math.exp(2)) }
local OUTLINE = 'conv=nn.SpatialConvolution relu=nn.ReLU pool=nn.SpatialMaxPooling torch_view=nn.View fc=nn.Linear '
   .. 'drop=nn.Dropout prob=nn.SoftMax'

local old, new = caffe.old_blob, caffe.blob
local LAYOUTS = {
   V0 = { [[
      layers { layer { name: "conv" type: "conv" num_output: 2 kernelsize: 2 } bottom: "data" top: "conv" }
      layers { layer { name: "relu" type: "relu" } bottom: "conv" top: "conv" }
      layers { layer { name: "pool" type: "pool" pool: MAX kernelsize: 2 stride: 2 } bottom: "conv" top: "pool" }
      layers { layer { name: "fc" type: "innerproduct" num_output: 2 } bottom: "pool" top: "fc" }
      layers { layer { name: "drop" type: "dropout" dropout_ratio: 0.3 } bottom: "fc" top: "fc" }
      layers { layer { name: "prob" type: "softmax" } bottom: "fc" top: "prob" }]], {
      2, { 1, { 1, 'conv', 2, 'conv', 3, 2, 8, 2, 50, old(FILTERS), 50, old(BIAS) } },
      2, { 1, { 1, 'relu', 2, 'relu' } }, 2, { 1, { 1, 'pool', 2, 'pool', 8, 2, 10, 2 } },
      2, { 1, { 1, 'fc', 2, 'innerproduct', 3, 2, 50, old(MATRIX), 50, old(OFFSET) } },
      2, { 1, { 1, 'drop', 2, 'dropout', 12, { float = 0.3 } } }, 2, { 1, { 1, 'prob', 2, 'softmax_loss' } },
   } },
   V1 = { [[
      input: "data" input_dim: [1, 1, 4, 4]
      layers { name: "conv" type: CONVOLUTION blobs_lr: 1 convolution_param { num_output: 2 kernel_size: 2 } }
      layers { name: "relu" type: RELU }
      layers { name: "pool" type: POOLING pooling_param { kernel_size: 2 stride: 2 } }
      layers { name: "fc" type: INNER_PRODUCT inner_product_param { num_output: 2 } }
      layers { name: "drop" type: DROPOUT dropout_param { dropout_ratio: 0.3 } }
      layers { name: "prob" type: SOFTMAX }]], {
      2, { 4, 'data', 5, 5 }, 2, { 4, 'conv', 5, 4, 6, old(FILTERS), 6, old(BIAS), 10, { 1, 2, 4, 2 } },
      2, { 4, 'relu', 5, 18 }, 2, { 4, 'pool', 5, 17, 19, { 2, 2, 3, 2 } },
      2, { 4, 'fc', 5, 14, 6, old(MATRIX), 6, old(OFFSET), 17, { 1, 2 } },
      2, { 4, 'drop', 5, 6, 12, { 1, { float = 0.3 } } }, 2, { 4, 'prob', 5, 21 },
   } },
   new = { [[
      layer { name: "data" type: "Data" top: "data" top: "label" include { phase: TRAIN } }
      layer { name: "conv" type: "Convolution" bottom: "data" top: "conv" param { lr_mult: 1 }
         convolution_param { num_output: 2 kernel_h: 2 kernel_w: 2 weight_filler { type: "xavier" } } }
      layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
      layer { name: "noise" type: "Python" bottom: "conv" top: "conv" include { phase: TRAIN } }
      layer { name: "pool" type: "Pooling" bottom: "conv" top: "pool" pooling_param { kernel_size: 2 stride: 2 } }
      layer { name: "fc" type: "InnerProduct" bottom: "pool" top: "fc" inner_product_param { num_output: 2 } }
      layer { name: "drop" type: "Dropout" bottom: "fc" top: "fc" dropout_param { dropout_ratio: 0.3 } }
      layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy" }
      layer { name: "prob" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }]], {
      100, { 1, 'conv', 2, 'Convolution', 7, new(FILTERS), 7, new(BIAS), 106, { 1, 2, 4, 2 } },
      100, { 1, 'relu', 2, 'ReLU' }, 100, { 1, 'pool', 2, 'Pooling', 121, { 2, 2, 3, 2 } },
      100, { 1, 'fc', 2, 'InnerProduct', 7, new(MATRIX:double()), 7, new(OFFSET:double()), 117, { 1, 2 } },
      100, { 1, 'drop', 2, 'Dropout', 4, 'fc', 108, { 1, { float = 0.3 } } },
      100, { 1, 'split', 2, 'Split', 3, 'fc', 4, 'a', 4, 'b' }, 100, { 1, 'prob', 2, 'Softmax', 3, 'b' },
   } },
}

local function assert_network(net, class)
   net:evaluate()
   support.assert_close(EXPECTED, net:forward(INPUT:type(class or 'torch.DoubleTensor')), 1e-3)
   assert.equal(0.3, net:get(6).p)
   assert.equal(0, select(2, net:getParameters()):norm())
end

for layout, case in pairs(LAYOUTS) do
   local text, model = unpack(case)

   describe('the layout ' .. layout, function()
      it('loads for nn, and writes no file', function()
         local net = load(text, model)
         assert.equal(OUTLINE, outline(net))
         assert_network(net)
         assert.same({}, warnings)
         assert.equal('net.caffemodel\nnet.prototxt', files.shell('ls ' .. path ''))
      end)

      it('loads for cudnn', function()
         local net = load(text, model, 'cudnn')
         assert.equal(OUTLINE:gsub('nn.S', 'cudnn.S'):gsub('nn.R', 'cudnn.R'), outline(net))
         assert_network(net, 'torch.CudaTensor')
      end)

      it("gives the model's own layers if the prototxt needs other weights", function()
         local net = load(text:gsub('"fc"', '"fc6"'), model)
         assert.equal(OUTLINE, outline(net))
         assert_network(net)
         assert.matches("net.caffemodel has no weights for layer 'fc6'", warnings[1])
      end)

      it('loads or is refused by name when damaged', function()
         local rng, bytes, refusals = support.rng(#text), caffe.message(model), 0
         for round = 1, 200 do
            local is_text = round % 2 == 0
            local ok, problem = pcall(load, is_text and files.mutated(rng, text) or text,
               is_text and bytes or files.mutated(rng, bytes))
            if not ok then
               refusals = refusals + 1
               assert.matches(path(is_text and 'net.prototxt' or 'net.caffemodel'), problem, 1, true)
               assert.is_nil(problem:find 'panic' or problem:find 'attempt to' or problem:find 'bad argument', problem)
            end
         end
         assert.is_true(refusals > 100)
      end)
   end)
end

describe('layers', function()
   local function lone(kind, settings, ...)
      local stored = { 1, 'x' }
      for _, x in ipairs { ... } do
         table.insert(stored, 7)
         table.insert(stored, new(x:float()))
      end
      return load(('layer { name: "x" type: "%s" %s }'):format(kind, settings), { 100, stored })
   end
   local row = torch.Tensor { { { { 1, 2, 3, 4 } }, { { 5, 6, 7, 8 } } } }
   local pair = torch.Tensor { { { { 1, 10 } } }, { { { 1, -1 } } } }

   it('have the settings that Caffe gives them', function()
      local function grouped(more)
         return ('convolution_param { num_output: 2 group: 2 bias_term: false kernel_size: [1, 2] %s }'):format(more)
      end
      for _, case in ipairs {
         { { 10, 32, 4, -5, -1, 8 }, 'Convolution', grouped 'pad_w: 1 stride_w: 2', pair },
         { { 31, 42, -2, -2 }, 'Convolution', grouped 'dilation: 2', pair },
         { { 1, 12, 23, 34, 40, 5, 1, 1, 1, -8 }, 'Deconvolution', grouped '', pair },
         { { 2, 3.5, 6, 7.5 }, 'Pooling', 'pooling_param { pool: AVE kernel_h: 1 kernel_w: 3 stride: 2 }' },
         { { 3, 7 }, 'Pooling', 'pooling_param { kernel_h: 1 kernel_w: 3 stride: 2 round_mode: FLOOR }' },
         { { 2.5, 6.5 }, 'Pooling', 'pooling_param { pool: AVE global_pooling: true }' },
         { { 1 / 28, 2 / 42, 3 / 60, 4 / 82, 5 / 28, 6 / 42, 7 / 60, 8 / 82 }, 'LRN',
            'lrn_param { local_size: 3 alpha: 3 beta: 1 k: 2 }' },
      } do
         support.assert_close(case[1], lone(unpack(case, 2)):forward(row), 1e-12, case[3])
      end
      support.assert_equal({ -1, 2 }, lone('ReLU', 'relu_param { negative_slope: .5 }'):forward(torch.Tensor { -2, 2 }))
   end)

   it('draw the random numbers that making them would', function()
      torch.manualSeed(3)
      nn.Sequential():add(nn.SpatialConvolution(1, 2, 2, 2)):add(nn.Linear(8, 2))
      local expected = torch.uniform()
      torch.manualSeed(3)
      load(unpack(LAYOUTS.V1))
      assert.equal(expected, torch.uniform())
   end)

   it('that cannot be built are named, and end what can be run', function()
      local text, model = unpack(LAYOUTS.new)
      for cause, changed in pairs {
         ["'pool' of type Crop cannot be built: there is no module"] = text:gsub('"Pooling"', '"Crop"'),
         ["'pool' of type Pooling cannot be built: it is stochastic"] = text:gsub('stride: 2', 'pool: STOCHASTIC'),
         ['cannot be built: the network branches'] = text:gsub('"conv" top: "pool"', '"data" top: "pool"'),
      } do
         local net = load(changed, model)
         assert.equal('conv=nn.SpatialConvolution relu=nn.ReLU pool=loadcaffe.Unbuilt', outline(net))
         assert.matches(cause, warnings[#warnings], 1, true)
         support.assert_error(cause, net.forward, net, INPUT)
      end
   end)

   it('must suit their weights', function()
      local tall = 'convolution_param { num_output: 2 kernel_h: 2 kernel_w: 1 bias_term: %s }'
      support.assert_error("'x' of type Convolution: its weight should have the size 2 x 1 x 2 x 1, but the model has "
         .. '2 x 1 x 1 x 2', lone, 'Convolution', tall:format 'false', pair)
      support.assert_error('should have 2 blobs, but the model has 1', lone, 'Convolution', tall:format 'true', pair)
      local text, model = unpack(LAYOUTS.V1)
      support.assert_error("'conv' of type CONVOLUTION: an earlier layer has the same name", load, text .. text, model)
      local claim = { 100, { 1, 'conv', 7, { 7, caffe.shape { 2 ^ 30, 2 ^ 10 }, 5, 'abcd' } } }
      support.assert_error('size 1073741824 x 1024 holds 1 numbers', load, text:gsub('INNER_P', ''), claim)
   end)
end)

describe('a prototxt', function()
   local model = LAYOUTS.new[2]

   it('may be spelled in any way that protobuf allows, and stays text', function()
      local net = load('\239\187\191# a "comment\r\nlayer: < name: \'a"\\n\\x41\\101\' "]] os.exit() --#";'
         .. 'type: "Dropout",\r\ndropout_param: { dropout_ratio: 25e-2f } of_a_fork: [] >\t'
         .. 'layer [{ name: "é" type: "TanH" }]', model)
      assert.equal('a"\nAA]] os.exit() --#=nn.Dropout é=nn.Tanh', outline(net))
      assert.equal(0.25, net:get(1).p)
   end)

   it('is refused with the line and the cause', function()
      for cause, text in pairs {
         ["line 2: expected a field or '}', found the end"] = 'layer {\n',
         ['line 1: expected a closing "'] = 'name: "a\n"',
         ['line 1: expected a number, found 1.2.3'] = 'layer { x: 1.2.3 }',
         ['line 1: expected at most 32 levels'] = ('a {'):rep(1e5),
         ['above the limit of 4194304 bytes'] = (' '):rep(5e6),
         ['it has no layers'] = 'base_lr: 0.01',
      } do
         support.assert_error(path 'net.prototxt: ' .. cause, load, text, model)
      end
      support.assert_error("'p' of type Pooling: stride must be an integer from 1", load,
         'layer { name: "p" type: "Pooling" pooling_param { kernel_size: 2 stride: 0 } }', model)
   end)
end)

describe('a model', function()
   local text, model = unpack(LAYOUTS.V1)

   it('is refused when it is cut short, missing, endless or for ccn2', function()
      support.assert_error('net.caffemodel: cut short', load, text, caffe.message(model):sub(1, 60))
      support.assert_error('net.caffemodel: above the limit', load, text, ('\8\0'):rep(6e5))
      support.assert_error('absent: No such file', loadcaffe.load, path 'net.prototxt', path 'absent')
      support.assert_error("must be 'nn' or 'cudnn', not 'ccn2'", load, text, model, 'ccn2')
   end)

   it('takes little more memory than its weights', function()
      local bytes, front = 2 ^ 25, caffe.message { 7, caffe.shape { 2 ^ 11, 2 ^ 12 } }
      front = front .. caffe.header(5, bytes)
      front = caffe.message { 1, 'x' } .. caffe.header(7, #front + bytes) .. front
      files.write(path 'model', caffe.header(100, #front + bytes) .. front)
      files.shell(('truncate -s +%d %s'):format(bytes, path 'model'))
      files.write(path 'text',
         'layer { name: "x" type: "InnerProduct" inner_product_param { num_output: 2048 bias_term: 0 } }')
      local output = files.run(path 'script', ([[
         local function peak() return io.open('/proc/self/status'):read('*a'):match 'VmHWM:%%s*(%%d+)' * 1024 end
         torch.setdefaulttensortype 'torch.FloatTensor'
         local load, before = require('loadcaffe').load, peak()
         load(%q, %q)
         print(peak() - before)]]):format(path 'text', path 'model'), 'RCUTORCH_DEVICE=host')
      assert.is_true(tonumber(output:match '%d+$') < 1.5 * bytes, output)
   end)
end)
