// Package tgexport calls the packages that tgexport makes, through libtgrt.
package tgexport

/*
#cgo pkg-config: tgrt
#cgo CFLAGS: -DTG_NO_DLPACK_HEADER
#include <stdlib.h>
#include <tgrt.h>

typedef const tg_functions *functions;

static const char *manifest(functions f) { return f->manifest(); }
static const char *instance_error(functions f, tg_instance *i) { return f->instance_error(i); }
static void instance_free(functions f, tg_instance *i) { f->instance_free(i); }
static tg_status instance_new(functions f, tg_options *o, tg_instance **i) { return f->instance_new(o, i); }

static tg_status call(functions f, tg_instance *i, size_t entry, DLTensor *tensors, size_t inputs, size_t outputs)
{
    return entry ? f->instance_call(i, entry, NULL, tensors, inputs, tensors + inputs, outputs)
                 : f->instance_run(i, tensors, inputs, tensors + inputs, outputs);
}
*/
import "C"

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"sync"
	"time"
	"unsafe"
)

// Error is a failure with its tg_status.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// Refused says whether the fault is in the inputs.
func (e *Error) Refused() bool {
	return e.Status == C.TG_GUARD_FAILED || e.Status == C.TG_BAD_ARGUMENT
}

func badArgument(format string, arguments ...any) error {
	return &Error{C.TG_BAD_ARGUMENT, fmt.Sprintf(format, arguments...)}
}

// Options may be left zero.
type Options struct {
	Instances int           // calls at the same time; by default, one for each CPU
	Threads   int           // of each call
	MaxBytes  int64         // of each instance
	Timeout   time.Duration // of each call
}

// Port describes an input or an output. A size is a number, or a formula as a string.
type Port struct {
	Name, Dtype string
	Shape       []any
	Mutated     bool
}

// Entry describes an entry point.
type Entry struct {
	Name            string
	Inputs, Outputs []Port
}

// Model may be called from any number of goroutines. One with state takes their calls in turns.
type Model struct {
	Entries  []Entry
	Metadata map[string]string

	opened    *C.tg_package
	functions C.functions
	idle      chan *C.tg_instance
	count     int
	closing   sync.Once
}

// Open runs the native code of a .tgx or a .so, so that must be trusted.
func Open(path string, options Options) (*Model, error) {
	m, name := &Model{}, C.CString(path)
	defer C.free(unsafe.Pointer(name))
	if status := C.tg_package_open(name, &m.opened); status != C.TG_OK {
		defer C.tg_package_close(m.opened)
		return nil, &Error{int(status), C.GoString(C.tg_package_error(m.opened))}
	}
	m.functions = C.tg_package_functions(m.opened)
	if err := m.start(options); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Model) start(options Options) error {
	var manifest struct {
		Entry
		Entries  []Entry
		States   []Port
		Metadata map[string]string
	}
	err := json.Unmarshal([]byte(C.GoString(C.manifest(m.functions))), &manifest)
	if m.Entries, m.Metadata = manifest.Entries, manifest.Metadata; len(m.Entries) == 0 {
		m.Entries = []Entry{manifest.Entry}
	}
	if len(manifest.States) > 0 {
		options.Instances = 1
	} else if options.Instances <= 0 {
		options.Instances = runtime.NumCPU()
	}
	m.idle = make(chan *C.tg_instance, options.Instances)
	given := C.tg_options{size: C.sizeof_tg_options, threads: C.int32_t(options.Threads),
		max_bytes: C.int64_t(options.MaxBytes), max_seconds: C.double(options.Timeout.Seconds())}
	for ; err == nil && m.count < options.Instances; m.count++ {
		var instance *C.tg_instance
		err = m.failure(C.instance_new(m.functions, &given, &instance), &instance)
		m.idle <- instance
	}
	return err
}

func (m *Model) failure(status C.tg_status, instance **C.tg_instance) error {
	if status == C.TG_OK {
		return nil
	}
	return &Error{int(status), C.GoString(C.instance_error(m.functions, *instance))}
}

// Close waits for the calls in progress.
func (m *Model) Close() {
	m.closing.Do(func() {
		for i := 0; i < m.count; i++ {
			C.instance_free(m.functions, <-m.idle)
		}
		close(m.idle)
		C.tg_package_close(m.opened)
	})
}

// Run calls the first entry point. The context limits the wait for an instance.
func (m *Model) Run(ctx context.Context, inputs Tensors) (Tensors, error) {
	return m.Call(ctx, m.Entries[0].Name, inputs)
}

// Call is Run for any entry point.
func (m *Model) Call(ctx context.Context, entry string, inputs Tensors) (Tensors, error) {
	index := 0
	for ; m.Entries[index].Name != entry; index++ {
		if index == len(m.Entries)-1 {
			return nil, badArgument("the package has no entry point %q", entry)
		}
	}
	if err := check(m.Entries[index].Inputs, inputs); err != nil {
		return nil, err
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case instance, isOpen := <-m.idle:
		if !isOpen {
			return nil, &Error{C.TG_FAILED, "the model is closed"}
		}
		defer func() { m.idle <- instance }()
		return m.call(instance, index, inputs)
	}
}

func check(ports []Port, inputs Tensors) error {
	for _, port := range ports {
		input, isGiven := inputs[port.Name]
		if !isGiven {
			return badArgument("the input %s is missing", port.Name)
		}
		if err := input.check(); err != nil {
			return badArgument("the input %s %v", port.Name, err)
		}
	}
	if len(inputs) != len(ports) {
		return badArgument("the model takes %d inputs, not %d", len(ports), len(inputs))
	}
	return nil
}

func (m *Model) call(instance *C.tg_instance, index int, inputs Tensors) (Tensors, error) {
	takes, gives := m.Entries[index].Inputs, m.Entries[index].Outputs
	tensors := make([]C.DLTensor, len(takes)+len(gives)+1)
	for i, port := range takes {
		tensors[i] = inputs[port.Name].inC()
		defer C.free(tensors[i].data)
		defer C.free(unsafe.Pointer(tensors[i].shape))
	}
	status := C.call(m.functions, instance, C.size_t(index), &tensors[0], C.size_t(len(takes)), C.size_t(len(gives)))
	if err := m.failure(status, &instance); err != nil {
		return nil, err
	}
	for i, port := range takes {
		if port.Mutated {
			inputs[port.Name].fillFrom(&tensors[i])
		}
	}
	outputs := Tensors{}
	for i, port := range gives {
		outputs[port.Name] = fromC(&tensors[len(takes)+i])
	}
	return outputs, nil
}
