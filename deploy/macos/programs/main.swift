protocol Shape { var area: Int { get } }

struct Rectangle: Shape {
  let width, height: Int
  @inline(never) func product() -> Int { width * height }
  var area: Int { product() }
}

let unknown: Any = Rectangle(width: 6, height: 6 + CommandLine.arguments.count)
print("swift", (unknown as? Shape)?.area ?? 0)
