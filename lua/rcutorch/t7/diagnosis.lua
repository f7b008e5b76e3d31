-- Why a t7 file has not been understood. It marks the end of nothing, so a misreading shows only further on.
local diagnosis = {}

local MAX_SUSPECTS = 20

diagnosis.SHORT_LONGS = "a file with 4-byte longs, as from a 32-bit machine, needs the mode 'b32'"

---@param state rcutorch.T7State
---@return string[] names of the classes whose layout was guessed, the likeliest to be wrong first
local function suspects(state)
   local names, seen = {}, {}
   for position = state.guessed_before_oddity or #state.guessed, 1, -1 do
      local name = ('<%s>'):format(state.guessed[position]:sub(1, 200))
      if not seen[name] and #names < MAX_SUSPECTS then table.insert(names, name) end
      seen[name] = true
   end
   return names
end

---@param state rcutorch.T7State of a file whose reading has failed
---@param mode rcutorch.T7Mode
---@param problem any
---@return any problem with its likely causes
function diagnosis.explain(state, mode, problem)
   if type(problem) ~= 'string' or problem:find 'out of memory' or problem:find 'not enough memory' then
      return problem
   end
   local package_name = problem:match 'unknown Torch class <([%w_]+)%.[%w_.]+>'
   if package_name then return ("%s; load its definition first, as with require '%s'"):format(problem, package_name) end
   -- To find a second such instance, the longs of the first must have been read rightly.
   if state.instances_with_longs == 1 and mode ~= 'ascii' and mode ~= 'b32' then
      problem = problem .. '; ' .. diagnosis.SHORT_LONGS
   end
   local names = suspects(state)
   if #names == 0 then return problem end
   return ('%s; unless the file is damaged, %s saved more than a table of fields, which only its own class can load')
      :format(problem, names[1] .. (names[2] and (' (or else %s)'):format(table.concat(names, ', ', 2)) or ''))
end

return diagnosis
