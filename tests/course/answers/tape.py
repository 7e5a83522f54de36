from attempts import right, wrong

GRADIENTS = {"d": 6, "c": 15, "b": 45, "a": 36}
right("tape.diamond", GRADIENTS)
wrong("tape.diamond", "c is used twice", GRADIENTS | {"c": 9})
