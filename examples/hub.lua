-- Finds a model's files: in a folder, or on the Hugging Face hub, from which curl downloads them once.
local paths = require 'paths'

local hub = {}

---@param text string
---@return string word that the shell takes as it is
local function quoted(text) return "'" .. text:gsub("'", [['\'']]) .. "'" end

---@param url string
---@param path string which exists only once it is complete
---@return boolean succeeded
local function download(url, path)
   io.stderr:write('downloading ', url, '\n')
   local command = 'curl --fail --location --progress-bar --create-dirs --output %s --url %s'
   local status = os.execute(command:format(quoted(path .. '.partial'), quoted(url)))
   return (status == 0 or status == true) and os.rename(path .. '.partial', path)
end

---@param model string a folder, or a name such as 'openai-community/gpt2'
---@param names string[] of the files to download
---@return string folder
function hub.folder(model, names)
   if paths.dirp(model) then return model end
   if not model:find '^%w[%w._-]*/%w[%w._-]*$' then error(model .. ' is neither a folder nor a model name', 0) end
   local cache = os.getenv 'XDG_CACHE_HOME' or os.getenv 'HOME' .. '/.cache'
   local folder = cache .. '/rcutorch/models/' .. model
   for _, name in ipairs(names) do
      local url = ('%s/%s/resolve/main/%s'):format(os.getenv 'HF_ENDPOINT' or 'https://huggingface.co', model, name)
      if not (paths.filep(folder .. '/' .. name) or download(url, folder .. '/' .. name)) then
         error(('%s is not a folder, and curl could not download its %s'):format(model, name), 0)
      end
   end
   return folder
end

---@param folder string
---@param name string
---@return string
function hub.read(folder, name) return torch.DiskFile(folder .. '/' .. name):readString '*a' end

return hub
