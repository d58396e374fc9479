"""What to compute: types, plans, rewrites and lowering. Internal to gpuframe."""
