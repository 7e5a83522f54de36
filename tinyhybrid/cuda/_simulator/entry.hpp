// What a compiled module tells the stand-in driver about a kernel. Lists end with an empty item.
struct Parameter { unsigned size; bool is_pointer; };
struct Entry { const char *name; void (*call)(void **); const Parameter *parameters; };
