-- A profile as a table.
local report = {}

---@param totals rcutorch.ProfileWork[]
---@return rcutorch.ProfileRow[]
local function by_kernel(totals)
   local rows, by_name = {}, {}
   for _, work in ipairs(totals) do
      local row = by_name[work.name] or { name = work.name, calls = 0, seconds = 0, bytes = 0 }
      if not by_name[work.name] then rows[#rows + 1], by_name[work.name] = row, row end
      row.calls, row.seconds, row.bytes = row.calls + work.calls, row.seconds + work.seconds, row.bytes + work.bytes
   end
   return rows
end

---@param totals rcutorch.ProfileWork[]
---@param by_scope rcutorch.ProfileRow[]
---@return rcutorch.ProfileRow[]
local function by_layer(totals, by_scope)
   local rows = {}
   for scope, row in ipairs(by_scope) do rows[scope] = row end
   for _, work in ipairs(totals) do
      local row = rows[work.scope]
      row.seconds, row.bytes = row.seconds + work.seconds, row.bytes + work.bytes
   end
   return rows
end

---@param findings rcutorch.ProfileFindings
---@return rcutorch.ProfileRow[] rows by their time on the device, and then on the host
function report.rows(findings)
   local rows = findings.layers and by_layer(findings.totals, findings.layers.rows) or by_kernel(findings.totals)
   table.sort(rows, function(a, b)
      if a.seconds ~= b.seconds then return a.seconds > b.seconds end
      return (a.hostSeconds or 0) > (b.hostSeconds or 0)
   end)
   return rows
end

---@param rows rcutorch.ProfileRow[]
---@param by string
function report.print(rows, by)
   local more = by == 'kernel' and '' or (' %11s  %-8s'):format('host ms', 'pass')
   print(('%8s %11s %11s %9s%s  %s'):format('calls', 'total ms', 'each us', 'GB/s', more, by))
   for _, row in ipairs(rows) do
      local each, bandwidth = row.seconds / math.max(1, row.calls), row.seconds > 0 and row.bytes / row.seconds or 0
      local of_layer = row.hostSeconds and (' %11.3f  %-8s'):format(row.hostSeconds * 1e3, row.pass or '') or ''
      local line = '%8d %11.3f %11.1f %9.1f%s  %s'
      print(line:format(row.calls, row.seconds * 1e3, each * 1e6, bandwidth / 1e9, of_layer, row.name))
   end
end

return report
