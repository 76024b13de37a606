package tgexport

// #include <tgrt.h>
import "C"

import (
	"fmt"
	"reflect"
	"unsafe"
)

// Tensor is dense and row-major. Data is a slice of bool, uint8, int8, int16, uint16, int32, int64,
// Float16, BFloat16, float32, float64, complex64 or complex128.
type Tensor struct {
	Data  any     `json:"data"`
	Shape []int64 `json:"shape"`
}

// Tensors are the inputs or the outputs of a call, by their names.
type Tensors map[string]Tensor

// Float16 and BFloat16 hold the bits of such numbers.
type (
	Float16  uint16
	BFloat16 uint16
)

// NewTensor does not copy the data. Without a shape, it has one axis.
func NewTensor[T any](data []T, shape ...int64) Tensor {
	if shape == nil {
		shape = []int64{int64(len(data))}
	}
	return Tensor{data, shape}
}

// The slices, by DLPack's code for their elements.
var slices = [][]any{
	C.kDLInt:     {[]int8{}, []int16{}, []int32{}, []int64{}},
	C.kDLUInt:    {[]uint8{}, []uint16{}},
	C.kDLFloat:   {[]Float16{}, []float32{}, []float64{}},
	C.kDLBfloat:  {[]BFloat16{}},
	C.kDLComplex: {[]complex64{}, []complex128{}},
	C.kDLBool:    {[]bool{}},
}

var dtypeOf, sliceOf = map[reflect.Type]C.DLDataType{}, map[C.DLDataType]reflect.Type{}

func init() {
	for code, kinds := range slices {
		for _, kind := range kinds {
			slice := reflect.TypeOf(kind)
			dtype := C.DLDataType{code: C.uint8_t(code), bits: C.uint8_t(8 * slice.Elem().Size()), lanes: 1}
			dtypeOf[slice], sliceOf[dtype] = dtype, slice
		}
	}
}

func (t Tensor) bytes() []byte {
	data := reflect.ValueOf(t.Data)
	return unsafe.Slice((*byte)(data.UnsafePointer()), data.Len()*int(data.Type().Elem().Size()))
}

func (t Tensor) check() error {
	if _, known := dtypeOf[reflect.TypeOf(t.Data)]; !known {
		return fmt.Errorf("holds %T, which is no slice of numbers of a fixed size", t.Data)
	}
	count := 1.0
	for _, size := range t.Shape {
		count *= float64(size)
	}
	if length := reflect.ValueOf(t.Data).Len(); count != float64(length) {
		return fmt.Errorf("has %d elements, and the shape %v", length, t.Shape)
	}
	return nil
}

// inC is a copy, since C may not be handed memory that points into Go's. The caller frees it.
func (t Tensor) inC() C.DLTensor {
	shape := C.CBytes(Tensor{Data: t.Shape}.bytes())
	return C.DLTensor{
		data: C.CBytes(t.bytes()), device: C.DLDevice{device_type: C.kDLCPU},
		ndim: C.int32_t(len(t.Shape)), dtype: dtypeOf[reflect.TypeOf(t.Data)], shape: (*C.int64_t)(shape),
	}
}

func (t Tensor) fillFrom(from *C.DLTensor) {
	own := t.bytes()
	copy(own, unsafe.Slice((*byte)(unsafe.Add(from.data, from.byte_offset)), len(own)))
}

func fromC(from *C.DLTensor) Tensor {
	shape, count := make([]int64, from.ndim), 1
	for axis, size := range unsafe.Slice(from.shape, from.ndim) {
		shape[axis], count = int64(size), count*int(size)
	}
	t := Tensor{reflect.MakeSlice(sliceOf[from.dtype], count, count).Interface(), shape}
	t.fillFrom(from)
	return t
}
