std = 'luajit'
max_line_length = 120
read_globals = {
   torch = { other_fields = true, read_only = false },
   'paths',
   nn = { other_fields = true, read_only = false },
   cutorch = { other_fields = true, read_only = false },
   cudnn = { other_fields = true, read_only = false },
   graph = { other_fields = true, read_only = false },
   hdf5 = { other_fields = true, read_only = false },
   loadcaffe = { other_fields = true, read_only = false },
   nngraph = { other_fields = true, read_only = false },
   optim = { other_fields = true, read_only = false },
}
exclude_files = { 'target', 'build', 'types' }
files.spec = { std = '+busted' }
files['lua/nn'] = { self = false, unused_args = false }
files['lua/cudnn'] = files['lua/nn']
files['lua/nngraph'] = files['lua/nn']
