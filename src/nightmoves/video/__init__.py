"""Reading and writing video: the only code that touches PyAV."""
