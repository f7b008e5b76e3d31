local files = require 'spec.support.files'
local rcutorch = require 'rcutorch'
local shell = require 'spec.support.shell'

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

describe('a save that is killed', function()
   it('leaves the old file whole and nothing else', function()
      files.write(path 'old', 'old')
      for _, save in ipairs(SAVES) do
         for _, name in ipairs { 'old', 'new' } do
            local script = ('local name, x = %q, torch.ones(50000) %s print "alive"'):format(path(name), save)
            assert.is_nil(files.run(path 'script', script, 'ulimit -c 0; ulimit -f 2;'):find 'alive')
         end
      end
      assert.same({ 'old', 'old\nscript' }, { files.read(path 'old'), files.shell('ls -A ' .. path '') })
   end)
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

      it('keeps the owner and the group, where it may', function()
         files.write(path 'real', 'old')
         files.shell(('f=%s; for g in $(id -G); do chgrp $g $f; done; chown 1234:4321 $f'):format(path 'real'))
         local before = files.shell('stat -c %u:%g ' .. path 'real')
         save(path 'real')
         assert.equal(before, files.shell('stat -c %u:%g ' .. path 'real'))
      end)

      it('reaches files that the process was given open', function()
         local script = "local rcutorch, name, x = require 'rcutorch', ..., torch.ones(3) io.write '<' %s io.write '>'"
         files.write(path 'script', script:format(source))
         local function run(name, redirection)
            return ('cd %s; %s script %s %s;'):format(path '', shell.quote(shell.rcutorch), name, redirection)
         end
         local load = rcutorch['load' .. (source:match 'save(%a+)' or 't7')]
         local function assert_holds(bytes)
            local x = load(files.write(path 'loaded', bytes))
            assert.same({ 1, 1, 1 }, (type(x) == 'table' and x.x or x):totable())
         end
         files.write(path 'log', 'earlier')
         files.write(path 'gone', ('old'):rep(999))
         files.shell(run('/dev/stdout', '| cat >piped') .. run('/dev/stdout', '>out') .. run('/dev/fd/5', '5>>log')
            .. 'exec 7<>gone; rm gone;' .. run('/dev/fd/7', '') .. 'cat <&7 >unlinked')
         assert_holds(files.read(path 'piped'):match '^<(.*)>$')
         assert_holds(files.read(path 'out'):match '^<(.*)>$')
         assert_holds(files.read(path 'log'):match '^earlier(.*)')
         assert_holds(files.read(path 'unlinked'))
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

   it('gets nothing twice from a save that runs out of memory', function()
      local script = "pcall(rcutorch.savenpy, '/dev/stdout', torch.ones(1):expand(2 ^ 45))"
      assert.equal(1, select(2, files.run(path 'script', script):gsub('NUMPY', '')))
   end)

   it('that is full costs no memory, however often an npz fails on it', function()
      local script = [[
         local x = torch.rand(20000)
         local function pages_after(saves)
            for _ = 1, saves do assert(not pcall(rcutorch.savenpz, '/dev/full', { x = x }, { compress = true })) end
            return select(2, io.open('/proc/self/statm'):read('*n', '*n'))
         end
         local before = pages_after(40)
         io.write(tostring(pages_after(40) - before < 1000))
      ]]
      assert.equal('true', files.run(path 'script', script))
   end)

   it('can bring an npz', function()
      local script = "io.write(rcutorch.loadnpz('/dev/stdin').int8[2][3])"
      assert.equal('3', files.run(path 'script', script, ('cat %s |'):format(files.fixture 'types.npz')))
   end)
end)
