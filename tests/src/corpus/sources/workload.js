// Runs much of QuickJS: the compiler, the VM, the collector and the built-ins. Each part checks
// its own results and prints a line, which must not depend on how the interpreter was linked.
function check(holds, what) {
  if (!holds) throw new Error(`failed: ${what}`);
}

let seed = 1;
const random = (limit) => ((seed = (Math.imul(seed, 1103515245) + 12345) >>> 0) >>> 8) % limit;

const fibonacci = (n) => (n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2));
check(fibonacci(25) === 75025, "recursion");
let factorial = 1n;
for (let i = 2n; i <= 500n; i++) factorial *= i;
check(String(factorial).length === 1135 && factorial % 499n === 0n, "big integers");
for (let i = 1; i < 5000; i++) check(Number(String(i / 7)) === i / 7, "printing doubles");
console.log("numbers", 0.1 + 0.2, (1234.5678).toFixed(2), (255.5).toString(16), Math.hypot(3, 4));

const list = Array.from({ length: 20000 }, () => random(100000)).sort((a, b) => a - b);
check(list.every((value, i) => i === 0 || list[i - 1] <= value), "sorting");
const groups = Map.groupBy(list, (value) => value % 7);
check([...groups.values()].flat().length === list.length, "grouping");
const typed = Int32Array.from(list).reverse().sort();
check(typed.join() === list.join() && new DataView(typed.buffer).getInt32(4, true) === list[1], "typed arrays");
console.log("collections", new Set(list).size, list.slice(0, 4).toSpliced(1, 1).join(), list.includes(-1));

const words = Array.from({ length: 5000 }, (_, i) => String.fromCharCode(97 + random(26)).repeat(1 + random(5)) + i);
const text = words.join(" ");
const swapped = text.replace(/(?<letters>[a-z]+)(?<digits>\d+)/g, "$<digits>$<letters>").toUpperCase();
const sum = [...text.matchAll(/(?<=[a-z])\d+/g)].reduce((total, [digits]) => total + Number(digits), 0);
check(swapped.length === text.length && sum === (4999 * 5000) / 2, "regular expressions");
check(/^\p{Script=Greek}+$/u.test("αβγ") && "e\u0301".normalize("NFC") === "\u00e9", "Unicode");
console.log("strings", swapped.slice(0, 30), "straße".toUpperCase(), encodeURIComponent("ü ü"));

const tree = (depth) => (depth ? { left: tree(depth - 1), right: [tree(depth - 1), depth / 4] } : "leaf\n");
const json = JSON.stringify(tree(12));
check(JSON.stringify(JSON.parse(json)) === json, "JSON");
console.log("json", json.length, new Date(Date.UTC(2000, 1, 29, 12)).toISOString());

class Shape {
  static count = 0;
  #sides;
  constructor(sides) { this.#sides = sides; Shape.count++; }
  get sides() { return this.#sides; }
}
class Square extends Shape {
  constructor() { super(4); this.self = this; }
}
let sides = 0;
for (let i = 0; i < 30000; i++) sides += new Proxy(new Square(), { get: (target, key) => target[key] }).sides;
check(sides === 120000 && Shape.count === 30000, "classes, proxies and cycles");
console.log("objects", sides, Reflect.ownKeys({ b: 1, 2: 1, a: 1, 1: 1 }).join());

let compiled = 0;
for (let i = 0; i < 1000; i++)
  compiled += new Function("{ a, b = 1 }", `let t = a; for (const j of [${i}, b]) t += j; return t;`)({ a: 2 });
check(compiled === 502500, "the compiler");
const thrown = (action) => { try { action(); } catch (error) { return error.name; } };
const overflow = () => 1 + overflow();
console.log("errors", thrown(overflow), thrown(() => null.x), thrown(() => eval("let let")));

function* leaves(depth) {
  if (depth === 0) return yield 1;
  yield* leaves(depth - 1);
  yield* leaves(depth - 1);
}
async function* delayed(values) {
  for (const value of values) yield await Promise.resolve(value);
}
(async () => {
  let total = 0;
  for await (const value of delayed(leaves(12).map((one) => 2 * one))) total += value;
  check(total === 8192, "generators");
  const settled = await Promise.allSettled([Promise.reject(1), 2]);
  console.log("promises", total, settled.map(({ status }) => status).join());
  console.log("done");
})();
