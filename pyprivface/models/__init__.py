"""Loading, converting, editing and running ONNX graphs. A client uses only `runtime` and `wire`."""
