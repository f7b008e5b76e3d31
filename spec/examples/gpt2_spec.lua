-- examples/gpt2.lua against what the transformers package computes with a tiny random model.
package.path = 'examples/?.lua;' .. package.path

local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local support = require 'spec.support'
local Model = require 'gpt2.model'
local Tokenizer = require 'gpt2.tokenizer'

local FOLDER = files.fixture 'tiny_gpt2'
local path = files.scratch(before_each, after_each)

local expected = rcutorch.loadnpz(FOLDER .. '/expected.npz')
local prompt, greedy = expected.prompt:storage():string(), (expected.greedy_ids + 1):totable()
local tokenizer = Tokenizer.new(files.read(FOLDER .. '/vocab.json'), files.read(FOLDER .. '/merges.txt'))

local function decoded(tokens)
   local parts = {}
   for i, token in ipairs(tokens) do parts[i] = tokenizer:decode(token) end
   return table.concat(parts)
end

describe('the tokenizer', function()
   it('encodes and decodes words, numbers, spaces and other scripts', function()
      local text, tokens = expected.text:storage():string(), (expected.text_ids + 1):totable()
      assert.same(tokens, tokenizer:encode(text))
      assert.equal(text, decoded(tokens))
      support.assert_error('not valid UTF-8', tokenizer.encode, tokenizer, 'caf\233')
   end)
end)

for _, device in ipairs { 'host', 'cuda' } do
   describe('the model on the ' .. device, function()
      local weights = rcutorch.loadsafetensors(FOLDER .. '/model.safetensors', { device = device })
      local model = Model.new(weights, Model.parse_config(files.read(FOLDER .. '/config.json')))

      it('gives the logits of a text that it reads in parts of any length', function()
         model.length = 0
         for row, position in ipairs(expected.logit_positions:totable()) do
            local logits = model:read { unpack(greedy, model.length + 1, position + 1) }
            support.assert_close(expected.logits[row], logits, 1e-4, 'position ' .. position)
         end
         support.assert_error('reads at most 24', model.read, model, { 1 })
      end)

      it('chooses the same tokens, until its context is full', function()
         local tokens = tokenizer:encode(prompt)
         for token in model:generate({ unpack(tokens) }, Model.likeliest) do tokens[#tokens + 1] = token end
         assert.equal(model.context + 1, #tokens)
         assert.same(greedy, { unpack(tokens, 1, model.context) })
      end)
   end)
end

describe('the program', function()
   local function run(arguments, environment)
      local command = '%s build/bin/rcutorch examples/gpt2.lua -prompt "%s" -tokens 6 %s 2>%s'
      return files.shell(command:format(environment or '', prompt, arguments, path 'errors'))
   end
   local likeliest = decoded { unpack(greedy, 1, #tokenizer:encode(prompt) + 6) }

   it('continues a prompt, greedily or by sampling', function()
      assert.equal(likeliest, run('-temperature 0 -model ' .. FOLDER))
      assert.equal(likeliest, run('-topk 1 -model ' .. FOLDER))
      local sampled = run('-temperature 50 -model ' .. FOLDER)
      assert.equal(prompt, sampled:sub(1, #prompt))
      assert.not_equal(likeliest, sampled)
   end)

   it('downloads a model once', function()
      os.execute(('mkdir -p %s && cp -r %s %s'):format(path 'hub/a/b/resolve', FOLDER, path 'hub/a/b/resolve/main'))
      local environment = ('HF_ENDPOINT=file://%s XDG_CACHE_HOME="%s"'):format(path 'hub', path "it's a cache")
      assert.equal(likeliest, run('-temperature 0 -model a/b', environment))
      os.execute('rm -r ' .. path 'hub')
      assert.equal(likeliest, run('-temperature 0 -model a/b', environment))
      assert.equal('', run('-model a/missing', environment))
      assert.matches('a/missing is not a folder, and curl could not download', files.read(path 'errors'))
   end)
end)
