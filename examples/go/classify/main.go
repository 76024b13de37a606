package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"tgexport"
)

func main() {
	model, err := tgexport.Open(os.Args[1], tgexport.Options{})
	if err != nil {
		log.Fatal(err)
	}
	image := tgexport.NewTensor(make([]float32, 3*224*224), 1, 3, 224, 224)
	results, err := model.Run(context.Background(), tgexport.Tensors{"x": image})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(results["output"].Data.([]float32)[0])
}
