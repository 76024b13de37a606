// Serves a model that takes float32 over HTTP, on loopback unless it is given another address.
//
//	serve model.tgx
//	curl -d '{"x": {"shape": [1, 2], "data": [0.5, 1]}}' http://127.0.0.1:8080
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net"
	"net/http"
	"tgexport"
	"time"
)

const largestRequest = 64 << 20

func answer(model *tgexport.Model, w http.ResponseWriter, r *http.Request) (int, error) {
	var given map[string]struct {
		Data  []float32
		Shape []int64
	}
	if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, largestRequest)).Decode(&given); err != nil {
		return http.StatusBadRequest, err
	}
	inputs := tgexport.Tensors{}
	for name, input := range given {
		inputs[name] = tgexport.NewTensor(input.Data, input.Shape...)
	}
	outputs, err := model.Run(r.Context(), inputs)
	if failure := new(tgexport.Error); errors.As(err, &failure) && failure.Refused() {
		return http.StatusBadRequest, err
	} else if err != nil {
		return http.StatusInternalServerError, err
	}
	w.Header().Set("Content-Type", "application/json")
	return http.StatusInternalServerError, json.NewEncoder(w).Encode(outputs)
}

func main() {
	address := flag.String("address", "127.0.0.1:8080", "to listen on")
	flag.Parse()
	model, err := tgexport.Open(flag.Arg(0), tgexport.Options{MaxBytes: 1 << 30, Timeout: 10 * time.Second})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *address)
	if err != nil {
		log.Fatal(err)
	}
	log.Printf("listening on http://%s", listener.Addr())
	server := http.Server{ReadTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if status, err := answer(model, w, r); err != nil {
			http.Error(w, err.Error(), status)
		}
	})}
	log.Fatal(server.Serve(listener))
}
