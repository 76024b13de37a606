module examples

go 1.19

require tgexport v0.0.0

replace tgexport => ../../go
