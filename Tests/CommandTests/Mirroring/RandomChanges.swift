import P2PSystem
import TestSupport

extension Site {
  /// Takes random steps in `tree`. Those that do not fit simply fail. No link leads out of it.
  func changeTree(_ count: Int, using random: inout SeededGenerator) async throws {
    func path() -> String {
      (0..<random.pick([1, 2, 2, 3, 3])).map { _ in random.pick(["a", "b", "c", "d"]) }.joined(separator: "/")
    }
    var script = ["mkdir -p tree; cd tree; touch anchor; set +e", "put() { mkdir -p $(dirname $1) && rm -rf $1; }"]
    for _ in 0..<count {
      let (one, other, number) = (path(), path(), random.number(in: 1...5))
      let size = random.chance(0.15) ? random.number(in: 1_100_000...1_500_000) : random.number(in: 0...9000)
      let fill =
        "put \(one) && openssl enc -aes-128-ctr -K \(random.bytes(16).hex) -iv 0 </dev/zero | head -c \(size) > \(one)"
      let steps = [
        fill, fill, fill, fill, "put \(one) && mkdir \(one)", "rm -rf \(one)", "put \(other) && mv \(one) \(other)",
        "put \(other) && ln -P \(one) \(other)", "put \(other) && ln -P \(one) \(other)",
        "put \(one) && ln -s nowhere\(number) \(one)",
        "put \(one) && mkfifo \(one)", "put \(one) && mknod \(one) b 240 \(number)",
        "[ -f \(one) ] && echo more >> \(one)",
        "[ -f \(one) ] && cp -a \(one) split && mv split \(one)",
        "chown -h \(number):\(random.number(in: 0...3)) \(one)",
        "chmod \(random.pick(["600", "755", "444", "4711", "2770", "1777"])) \(one)",
        "touch -hc -d @\(number)000000000 \(one)",
        "setfattr -n user.\(number) -v \(size) \(one)", "setfattr -x user.\(number) \(one)",
        "setfacl -m u:\(number):rw \(one)",
        "setfacl -m d:g:\(number):rx \(one)", "setfacl -b \(one)",
      ]
      script.append(random.pick(steps))
    }
    try await shell(script.joined(separator: "\n") + "\ntrue")
  }
}
