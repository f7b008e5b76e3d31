-- Cuts a text into the words that GPT-2 encodes one by one. The rule needs Unicode's classes, which PCRE2 has.
local ffi = require 'ffi'

ffi.cdef [[
void *pcre2_compile_8(const char *pattern, size_t length, uint32_t options, int *error, size_t *offset, void *context);
void *pcre2_match_data_create_8(uint32_t pairs, void *context);
int pcre2_match_8(void *code, const char *text, size_t length, size_t start, uint32_t options, void *match,
                  void *context);
size_t *pcre2_get_ovector_pointer_8(void *match);
]]
local pcre = ffi.load 'libpcre2-8.so.0'
local UNICODE_CLASSES, UTF8, ALREADY_CHECKED = 0x20000, 0x80000, 0x40000000

local WORD = [['s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+]]

local pattern = pcre.pcre2_compile_8(WORD, #WORD, UTF8 + UNICODE_CLASSES, ffi.new 'int[1]', ffi.new 'size_t[1]', nil)
local match = pcre.pcre2_match_data_create_8(1, nil)

---@param text string
---@return string[] words that make up the text, most with the space before them
return function(text)
   local words, done = {}, 0
   while done < #text do
      -- Any character starts a word, so only a text that is not UTF-8 can fail.
      local found = pcre.pcre2_match_8(pattern, text, #text, done, done > 0 and ALREADY_CHECKED or 0, match, nil)
      if found < 0 then error('the text is not valid UTF-8', 0) end
      local finish = tonumber(pcre.pcre2_get_ovector_pointer_8(match)[1]) --[[@as integer]]
      words[#words + 1], done = text:sub(done + 1, finish), finish
   end
   return words
end
