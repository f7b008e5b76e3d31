-- Continues a text with GPT-2 (Radford et al., "Language Models are Unsupervised Multitask Learners", 2019).
-- usage: rcutorch examples/gpt2.lua [-prompt TEXT] [-model NAME_OR_FOLDER] [-help]
package.path = (arg[0]:match '^(.*)/' or '.') .. '/?.lua;' .. package.path

local rcutorch = require 'rcutorch'
local Model = require 'gpt2.model'
local Tokenizer = require 'gpt2.tokenizer'
local hub = require 'hub'

local command = torch.CmdLine()
command:text 'Continues a text with GPT-2.'
command:option('-model', 'openai-community/gpt2', 'a folder, or a model on the Hugging Face hub to download once')
command:option('-prompt', 'The oldest library in the world', 'the text to continue')
command:option('-tokens', 50, 'the most tokens to add')
command:option('-temperature', 0.8, 'how freely to choose; 0 always takes the likeliest token')
command:option('-topk', 40, 'choose among so many of the likeliest tokens')
command:option('-seed', 1, 'the seed of those choices')
local options = command:parse(arg)

---@param logits Tensor
---@return integer token
local function sample(logits)
   local top, tokens = logits:topk(math.min(options.topk, logits:size(1)), 1, true, true)
   return tokens[torch.multinomial(top:div(options.temperature):softmax(), 1)[1]]
end

local function main()
   assert(options.temperature >= 0 and options.topk >= 1, '-temperature must be at least 0, and -topk at least 1')
   cutorch.manualSeed(options.seed)
   local folder = hub.folder(options.model, { 'config.json', 'vocab.json', 'merges.txt', 'model.safetensors' })
   local tokenizer = Tokenizer.new(hub.read(folder, 'vocab.json'), hub.read(folder, 'merges.txt'))
   local weights = rcutorch.loadsafetensors(folder .. '/model.safetensors', { device = 'cuda' })
   local model = Model.new(weights, Model.parse_config(hub.read(folder, 'config.json')))

   local prompt = options.prompt == '' and { tokenizer.end_of_text } or tokenizer:encode(options.prompt)
   local tokens = model:generate(prompt, options.temperature > 0 and sample or Model.likeliest)
   io.stdout:setvbuf 'no'
   io.write(options.prompt)
   local timer, count = torch.Timer(), 0
   while count < options.tokens do
      local token = tokens()
      if not token or token == tokenizer.end_of_text then break end
      io.write(tokenizer:decode(token))
      count = count + 1
   end
   io.write '\n'
   io.stderr:write(('%d tokens in %.2f s on %s\n'):format(count, timer:time().real, rcutorch.backend()))
end

local ok, problem = pcall(main)
if not ok then
   io.stderr:write('gpt2: ', problem, '\n')
   os.exit(1)
end
