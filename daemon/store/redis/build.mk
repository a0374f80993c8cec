# The compiler does not list the files that EMBED_TEXT reads.
$(call objects,daemon/store/redis/scripts.c): $(wildcard daemon/store/redis/lua/*.lua)
