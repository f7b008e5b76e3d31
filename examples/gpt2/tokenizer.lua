-- GPT-2's byte-pair encoding. Tokens count from 1, so each is one more than its id in vocab.json.
local words = require 'gpt2.words'

local END_OF_TEXT = '<|endoftext|>'

---@param code integer below 2048
---@return string
local function utf8(code)
   return code < 128 and string.char(code) or string.char(192 + math.floor(code / 64), 128 + code % 64)
end

-- The files spell each byte as a visible character: itself if it is one, and else the next from U+0100 on.
local SYMBOLS, BYTES = {}, {}
local next_spare = 256
for byte = 0, 255 do
   local code = byte
   if byte <= 32 or (byte >= 127 and byte <= 160) or byte == 173 then code, next_spare = next_spare, next_spare + 1 end
   SYMBOLS[string.char(byte)], BYTES[utf8(code)] = utf8(code), string.char(byte)
end

---@class gpt2.Tokenizer
---@field end_of_text integer
---@field private tokens table<string, integer> by their spelling
---@field private spellings string[]
---@field private ranks table<string, integer> of the pairs that merge, each with a space between its halves
local Tokenizer = {}
Tokenizer.__index = Tokenizer

---@param vocabulary string vocab.json: an object of ids by spelling
---@param merges string merges.txt: a version, and then a pair on each line
---@return gpt2.Tokenizer
function Tokenizer.new(vocabulary, merges)
   local self = setmetatable({ tokens = {}, spellings = {}, ranks = {} }, Tokenizer)
   -- With every escape in one form, a quote always ends a string.
   vocabulary = vocabulary:gsub('\\(["\\/])', function(escaped) return ('\\u%04x'):format(escaped:byte()) end)
   for escaped, id in vocabulary:gmatch '"([^"]*)"%s*:%s*(%d+)' do
      local spelling = escaped:gsub('\\u(0[0-7]%x%x)', function(code) return utf8(tonumber(code, 16)) end)
      self.tokens[spelling], self.spellings[id + 1] = id + 1, spelling
   end
   self.end_of_text = self.tokens[END_OF_TEXT] or error('vocab.json has no ' .. END_OF_TEXT, 0)
   local rank = 0
   for pair in merges:gmatch '[^\r\n]+' do
      rank = rank + 1
      self.ranks[pair] = rank
   end
   return self
end

---Joins the neighbours that rank best, for as long as any have a rank.
---@private
---@param word string
---@return string[] spellings
function Tokenizer:pieces(word)
   local pieces = {}
   for byte in word:gmatch '.' do pieces[#pieces + 1] = SYMBOLS[byte] end
   while true do
      local best, best_rank = nil, math.huge
      for i = 1, #pieces - 1 do
         local rank = self.ranks[pieces[i] .. ' ' .. pieces[i + 1]] or math.huge
         if rank < best_rank then best, best_rank = i, rank end
      end
      if not best then return pieces end
      pieces[best] = pieces[best] .. table.remove(pieces, best + 1)
   end
end

---@param text string
---@return integer[] tokens
function Tokenizer:encode(text)
   local tokens = {}
   for passage in (text .. END_OF_TEXT):gmatch('(.-)' .. END_OF_TEXT) do
      for _, word in ipairs(words(passage)) do
         for _, piece in ipairs(self:pieces(word)) do
            tokens[#tokens + 1] = self.tokens[piece] or error('vocab.json has no ' .. piece, 0)
         end
      end
      tokens[#tokens + 1] = self.end_of_text
   end
   tokens[#tokens] = nil
   return tokens
end

---@param token integer
---@return string bytes which may be only part of a character
function Tokenizer:decode(token) return (self.spellings[token]:gsub('.[\128-\191]*', BYTES)) end

return Tokenizer
