import RegexParser

let patterns = [
    "a|b*c+?", "(?<year>\\d{4})-(\\d{2,})(?:x|y)?\\k<year>", "[^a-z[:digit:]&&\\w--\\p{Lu}]{1,3}+",
    "(?i)^\\bword\\B$(?=x)(?<!y)", "(?(1)a|b)(c)\\1\\Q*+\\E", "(?x) a b # a comment", "\\u{1F600}\\x41\\N{DIGIT ONE}",
    "(*SKIP)(?~a)\\g<0>", "(unclosed", "a{3,1}", "[z-a]", "\\p{Script=Greek}\\p{Nothing}",
]

@main struct Main {
    static func main() {
        for pattern in patterns {
            let tree = parseWithRecovery(pattern, .traditional)
            print(String(reflecting: tree.root), tree.renderAsCanonical(), tree.captureList.captures.count)
            for problem in tree.diags.diags { print("  \(problem.behavior): \(problem.message)") }
        }
        print("done")
    }
}
