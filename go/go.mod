module tgexport

go 1.19
