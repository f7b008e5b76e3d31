-- Starts busted under the Lua that runs this file, since the `busted` command may start plain Lua.
require 'busted.runner' { standalone = false }
