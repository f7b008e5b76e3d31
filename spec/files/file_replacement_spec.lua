local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'

local path = files.scratch(before_each, after_each)

-- Each saves the tensor `x` to the file `name`.
local SAVES = {
   'rcutorch.savenpy(name, x)', 'rcutorch.savenpz(name, { x = x })', 'rcutorch.savesafetensors(name, { x = x })',
   'torch.save(name, x)', "torch.save(name, x, 'ascii')",
}

describe('a save that runs out of room', function()
   for _, save in ipairs { "rcutorch.savenpy(name, x, 'a')", unpack(SAVES) } do
      it('leaves the old file whole and nothing else: ' .. save, function()
         local old = files.read(files.fixture 'float32.npy')
         -- The smaller one fails only when a buffer is flushed.
         for _, rows in ipairs { 250, 50000 } do
            files.write(path 'old', old)
            local script = 'local name, x = %q, torch.FloatTensor(%d, 3):fill(0.5) print(pcall(function() %s end))'
            local output = files.run(path 'script', script:format(path 'old', rows, save), "trap '' XFSZ; ulimit -f 2;")
            assert.matches('^false\t[^\n]*/old: [^\n]*File too large[^\n]*$', output)
            assert.equal(old, files.read(path 'old'))
            assert.equal('old\nscript', files.shell('ls -A ' .. path ''))
         end
      end)
   end
end)

for _, source in ipairs(SAVES) do
   describe(source, function()
      local compiled = assert(loadstring('local rcutorch, name, x = ... ' .. source))
      local function save(name) compiled(rcutorch, name, torch.ones(3)) end

      it('keeps links and permissions', function()
         save(path 'expected')
         files.write(path 'real', 'old')
         os.execute(('cd %s && chmod 662 real && ln -s real link && ln -s new dangling'):format(path ''))
         save(path 'link')
         save(path 'dangling')
         assert.equal(files.read(path 'expected'), files.read(path 'real'))
         assert.equal(files.read(path 'expected'), files.read(path 'new'))
         assert.equal('662', files.shell('stat -c %a ' .. path 'real'))
         local ordinary = files.write(path 'ordinary', '')
         assert.equal(files.shell('stat -c %a ' .. ordinary), files.shell('stat -c %a ' .. path 'new'))
      end)

      it('names a path that cannot be written', function()
         files.assert_refused('Is a directory', save, path '')
         files.assert_refused('No such file', save, path 'missing/file')
      end)
   end)
end

describe('a pipe', function()
   it('is written to, not replaced', function()
      os.execute('mkfifo ' .. path 'pipe')
      local reader = io.popen('cat ' .. path 'pipe')
      torch.save(path 'pipe', 'text')
      assert.equal('\2\0\0\0\4\0\0\0text', reader:read '*a')
      reader:close()
   end)
end)
