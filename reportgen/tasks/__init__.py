"""One module for each kind of task, named as in `Task`. `kind.py` lists what each declares."""
