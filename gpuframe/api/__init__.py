"""The public classes and functions. They only build nodes; `gpuframe` exports them."""
