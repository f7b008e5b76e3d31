-- Says what is in a picture, by ResNet-18.
-- usage: rcutorch examples/classify.lua PICTURE [-model NAME_OR_FOLDER] [-names NAME_OR_FOLDER] [-help]
package.path = (arg[0]:match '^(.*)/' or '.') .. '/?.lua;' .. package.path

local rcutorch = require 'rcutorch'
local hub = require 'hub'
local image = require 'image'
local resnet = require 'classify.resnet'

-- That model's files do not name ImageNet's classes, but the other's do.
local RESNET, IMAGENET_NAMES = 'timm/resnet18.a1_in1k', 'microsoft/resnet-50'

local command = torch.CmdLine()
command:text 'Says what is in a picture.'
command:argument('picture', 'a JPEG, PNG or PPM')
command:option('-model', RESNET, 'a folder, or a model on the Hugging Face hub to download once')
command:option('-names', '', 'another model, whose config.json names the classes')
command:option('-top', 5, 'how many classes to show')
local options = command:parse(arg)

---@param config string JSON
---@param key string
---@return number[] numbers of its value
local function setting(config, key)
   local rest, numbers = assert(config:match('"' .. key .. '"%s*:%s*(.*)'), 'config.json has no ' .. key), {}
   for number in (rest:match '^%b[]' or rest:match '^[^,}]*'):gmatch '[%d.e-]+' do
      table.insert(numbers, tonumber(number))
   end
   return numbers
end

---The middle of the picture, at the size and with the statistics that the model was trained on.
---@param picture Tensor
---@param config string
---@return Tensor batch of one
local function prepare(picture, config)
   local side = math.ceil(math.min(picture:size(2), picture:size(3)) * setting(config, 'crop_pct')[1])
   local sizes = setting(config, 'input_size')
   local scaled = image.scale(image.crop(picture, 'c', side, side), sizes[3], sizes[2]):cuda()
   local function by_plane(key) return torch.CudaTensor(setting(config, key)):view(3, 1, 1) end
   return scaled:csub(by_plane 'mean'):cdiv(by_plane 'std'):view(1, unpack(sizes))
end

---@param config string with timm's `label_names` or transformers' `id2label`, or neither
---@return string[] names
local function class_names(config)
   local names = {}
   for id, name in (config:match '"id2label"%s*:%s*(%b{})' or ''):gmatch '"(%d+)"%s*:%s*"(.-[^\\])"' do
      names[tonumber(id) + 1] = name
   end
   for name in (config:match '"label_names"%s*:%s*(%b[])' or ''):gmatch '"(.-[^\\])"' do table.insert(names, name) end
   return names
end

local function main()
   local picture = image.load(options.picture, 3, 'float')
   local folder = hub.folder(options.model, { 'config.json', 'model.safetensors' })
   local config = hub.read(folder, 'config.json')
   local net = resnet(rcutorch.loadsafetensors(folder .. '/model.safetensors')):cuda()
   local logits = net:forward(prepare(picture, config)):view(-1)

   local namer = options.names ~= '' and options.names or options.model == RESNET and IMAGENET_NAMES
   if namer then config = hub.read(hub.folder(namer, { 'config.json' }), 'config.json') end
   local names = class_names(config)
   local chances, classes = logits:softmax():topk(math.min(options.top, logits:size(1)), 1, true, true)
   for rank, class in ipairs(classes:totable()) do
      print(('%5.1f%%  %s'):format(100 * chances[rank], names[class] or ('class %d'):format(class - 1)))
   end
end

local ok, problem = pcall(main)
if not ok then
   io.stderr:write('classify: ', problem, '\n')
   os.exit(1)
end
