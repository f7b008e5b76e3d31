-- Under any LuaJIT, sets the globals that the command does. Gives the function that starts the prompt.
local environment = require 'rcutorch.command.environment'

environment.install()
return environment.globals.repl
