"""Power traces on disk: `read.open_traces` and `write.write_traces`, in constant memory."""
