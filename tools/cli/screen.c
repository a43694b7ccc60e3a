/* Finds a terminal's width and colour support, from the device and from COLUMNS, TERM and NO_COLOR. */
#include "cli/screen.h"

#include <glib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define DEFAULT_WIDTH 80
#define LEAST_WIDTH 20
#define MOST_WIDTH 10000

struct rf_screen rf_screen_of(int descriptor)
{
	struct rf_screen screen = { .is_terminal = isatty(descriptor) };
	const char *no_colour = g_getenv("NO_COLOR"), *columns = g_getenv("COLUMNS");
	screen.supports_escapes = screen.is_terminal && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
	screen.colour = screen.supports_escapes && !(no_colour && *no_colour);

	guint64 asked;
	struct winsize size = { 0 };
	if (columns && g_ascii_string_to_unsigned(columns, 10, LEAST_WIDTH, MOST_WIDTH, &asked, NULL))
		screen.width = asked;
	else if (screen.is_terminal)
		screen.width = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : DEFAULT_WIDTH;
	return screen;
}
