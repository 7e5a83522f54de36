# No types are needed here: compiling alone makes a scope quick to enter.
