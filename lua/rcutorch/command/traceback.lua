-- Errors as the command reports them.
local penlight = require 'rcutorch.command.penlight'

---A handler for `xpcall`. It leaves out the frames below the user's code, which are the command's own.
---@param problem any
---@return string
return function(problem)
   local has_text, text = pcall(tostring, problem)
   if not has_text or type(text) ~= 'string' then text = ('an error of type %s'):format(type(problem)) end
   local frames = debug.traceback('', 2):gsub('\n\trcutorch/command/prompt[^\n]*', '')
   return text .. penlight.hint(text) .. (frames:match "^(.*)\n\t%[C%]: in function 'xpcall'\n" or frames)
end
