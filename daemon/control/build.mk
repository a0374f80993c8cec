# The assembler reads the status page, so the compiler's list of dependencies leaves it out.
$(call objects,daemon/control/monitor/page.c): $(addprefix daemon/control/monitor/page.,html css js)
