import P2PSecurity
import P2PSystem

extension Consent {
  /// That of `--both-ways`, or else of whoever is at the terminal. `gain` says what a yes adds, given the peer's name.
  init(
    _ arguments: Arguments, asking keyboard: Keyboard?, _ console: Console, gain: @escaping @Sendable (String) -> String
  ) {
    guard !arguments.has(.bothWays), let keyboard else {
      self = arguments.has(.bothWays) ? .given : .withheld
      return
    }
    self = .asked { name in
      guard Terminal.isInForeground else { return false }
      let answer = try? await keyboard.inTurn {
        keyboard.discardTypeAhead()
        console.say("If you pair both ways, \(gain(Format.quoted(name))).", at: .quiet)
        return try await keyboard.ask("Pair both ways? [y/N] ")
      }
      guard answer?.isYes == true else { return false }
      console.say("That needs a yes at the other end too, within a minute.")
      return true
    }
  }

  /// For the end that shows the code.
  static func ofReceiver(_ arguments: Arguments, _ console: Console) -> Consent {
    Consent(arguments, asking: Keyboard(console), console) { "you can also send to \($0), without another code" }
  }
}
