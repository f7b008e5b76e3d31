-- Under any LuaJIT, sets the globals that the command does. Gives the function that starts the prompt.
require('rcutorch.command.environment').install()
return _G.repl
