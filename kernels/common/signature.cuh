// Follows a script's own kernel, named RCUTORCH_KERNEL, and reports its parameters so that launches can be checked.
// It uses nothing of the prelude, whose names the script is free to use for itself.
namespace rcutorch_signature {

// Declared in front: MAX_PARAMETERS, Kind and Parameter. A pointer's `kind` and `size` are of what it points to.
struct Signature { unsigned char count; Parameter parameters[MAX_PARAMETERS]; };

template <class T> struct Describe { static constexpr unsigned char POINTER = 0, KIND = OTHER, SIZE = 0; };
template <class T> struct Describe<const T> : Describe<T> {};
template <class T> struct Describe<volatile T> : Describe<T> {};
template <class T> struct Describe<T*> {
    static constexpr unsigned char POINTER = 1, KIND = Describe<T>::POINTER ? OTHER : Describe<T>::KIND;
    static constexpr unsigned char SIZE = Describe<T>::SIZE;
};

#define RCUTORCH_NUMBER(T, OF_KIND) \
    template <> struct Describe<T> { static constexpr unsigned char POINTER = 0, KIND = OF_KIND, SIZE = sizeof(T); };
#define RCUTORCH_INTEGERS(T) RCUTORCH_NUMBER(signed T, INTEGER) RCUTORCH_NUMBER(unsigned T, INTEGER)
RCUTORCH_INTEGERS(char) RCUTORCH_INTEGERS(short) RCUTORCH_INTEGERS(int) RCUTORCH_INTEGERS(long)
RCUTORCH_INTEGERS(long long) RCUTORCH_NUMBER(char, INTEGER) RCUTORCH_NUMBER(bool, INTEGER)
RCUTORCH_NUMBER(float, FLOAT) RCUTORCH_NUMBER(double, FLOAT)

template <class Function> struct Writer;
template <class... T> struct Writer<void(T...)> {
    static_assert(sizeof...(T) <= MAX_PARAMETERS, "a kernel may have at most 64 parameters");

    static __device__ void write(Signature* signature) {
        int count = 0;
        [[maybe_unused]] auto add = [&](unsigned char is_pointer, unsigned char kind, unsigned char size) {
            Parameter& parameter = signature->parameters[count++];
            parameter.is_pointer = is_pointer, parameter.kind = kind, parameter.size = size;
        };
        (add(Describe<T>::POINTER, Describe<T>::KIND, Describe<T>::SIZE), ...);
        signature->count = count;
    }
};

}  // namespace rcutorch_signature

struct RcutorchReport { rcutorch_signature::Signature* signature; };

extern "C" __global__ void rcutorch_report_signature(const RcutorchReport report) {
    rcutorch_signature::Writer<decltype(RCUTORCH_KERNEL)>::write(report.signature);
}
