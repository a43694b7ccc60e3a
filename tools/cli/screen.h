/* Describes the terminal behind a file descriptor, if there is one: its width, and whether it takes colour. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct rf_screen {
	bool is_terminal;
	bool supports_escapes;
	bool colour;
	size_t width; /* COLUMNS, else the terminal's; 0 if there is neither */
};

struct rf_screen rf_screen_of(int descriptor);
