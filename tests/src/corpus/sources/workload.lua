-- Runs most of Lua: the compiler, the VM, the collector and the libraries. Each part checks its
-- own results and prints a line, which must not depend on how the interpreter was linked.
local function report(name, ...) print(name, ...) end

local seed = 1
local function random(limit)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return (seed >> 8) % limit + 1
end

local function fibonacci(n) return n < 2 and n or fibonacci(n - 1) + fibonacci(n - 2) end
assert(fibonacci(25) == 75025)
assert(7 // 2 == 3 and -7 % 3 == 2 and 2 ^ 10 == 1024.0 and 5 ~ 3 == 6 and math.maxinteger + 1 == math.mininteger)
local area = 0
for i = 1, 50000 do area = area + math.sqrt(1 - (i / 50000) ^ 2) / 50000 end
assert(math.abs(4 * area - math.pi) < 1e-3)
report("numbers", ("%.6f %a %5d"):format(area, 0.1, math.floor(math.exp(math.log(1000.5)))))

local list = {}
for i = 1, 20000 do list[i] = random(100000) end
table.sort(list, function(a, b) return a > b end)
for i = 2, #list do assert(list[i - 1] >= list[i]) end
local counts, distinct = {}, 0
for _, value in ipairs(list) do counts["k" .. value] = (counts["k" .. value] or 0) + 1 end
for _ in pairs(counts) do distinct = distinct + 1 end
table.insert(list, 1, table.remove(list))
report("tables", distinct, table.concat(table.move(list, 1, 4, 1, {}), ","), select("#", table.unpack(list, 1, 100)))

local words = {}
for i = 1, 5000 do words[i] = string.char(96 + random(26)):rep(random(5)) .. i end
local text = table.concat(words, " ")
local swapped, swaps = text:gsub("(%a+)(%d+)", function(letters, digits) return digits .. letters:upper() end)
assert(swaps == #words and #swapped == #text and text:reverse():reverse() == text)
local sum = 0
for digits in text:gmatch("%f[%d]%d+") do sum = sum + tonumber(digits) end
assert(sum == 5000 * 5001 // 2 and ("f(a(b)c)d"):match("%b()") == "(a(b)c)")
assert(select(2, string.unpack(">i4 z d", string.pack(">i4 z d", -2, "ab", 0.5))) == "ab")
assert(utf8.len("h\u{e9}\u{20ac}") == 3 and utf8.codepoint(utf8.char(0x1F600)) == 0x1F600)
report("strings", swapped:sub(1, 30), ("%q"):format("a\n\0b"))

local function walk(depth)
  if depth == 0 then return coroutine.yield(1) end
  walk(depth - 1)
  walk(depth - 1)
end
local leaves = 0
for one in coroutine.wrap(function() walk(13) end) do leaves = leaves + one end
assert(leaves == 8192)
local failing = coroutine.create(function() assert(pcall(coroutine.yield)); error({ code = 7 }) end)
assert(coroutine.resume(failing) and select(2, coroutine.resume(failing)).code == 7)
report("coroutines", leaves, coroutine.status(failing))

local Vector = {}
Vector.__index = Vector
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
function Vector.__eq(a, b) return a.x == b.x and a.y == b.y end
function Vector:__tostring() return ("(%d, %d)"):format(self.x, self.y) end
local total, closed = vector(0, 0), false
for i = 1, 30000 do total = total + vector(i, 1) end
do local _ <close> = setmetatable({}, { __close = function() closed = true end }) end
assert(total == vector(450015000, 30000) and closed)
report("metatables", total)

local function overflow() return 1 + overflow() end
assert(select(2, pcall(overflow)):find("stack overflow"))
assert(select(2, xpcall(function() return nil + 1 end, debug.traceback)):find("stack traceback"))
report("errors", select(2, load("x = = 1", "=chunk")))

local compiled = 0
for i = 1, 1000 do
  local source = ("local t = 0 for j = 1, %d do if j %% 2 == 0 then goto next end t = t + j ::next:: end return t"):format(i % 20)
  compiled = compiled + load(string.dump(assert(load(source))), "dumped", "b")()
end
assert(compiled == 33500)
report("compiler", compiled)

for _, mode in ipairs({ "generational", "incremental" }) do
  collectgarbage(mode)
  local finalized, weak = 0, setmetatable({}, { __mode = "v" })
  for i = 1, 10000 do weak[i] = setmetatable({}, { __gc = function() finalized = finalized + 1 end }) end
  collectgarbage()
  assert(finalized == 10000 and next(weak) == nil)
  report("collector", mode, finalized)
end

local file = io.tmpfile()
file:write("12 0x10\n", text, "\n"):seek("set")
local first, second, _, line = file:read("n", "n", "l", "l")
assert(first == 12 and second == 16 and line == text and file:close())
report("files", os.date("!%Y-%m-%d", 86400 * 365))
print("done")
