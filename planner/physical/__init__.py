"""The physical plan: stages, pipelines, their steps and the row IR. All that codegen may import."""
