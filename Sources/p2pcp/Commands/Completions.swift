import P2PSystem
import PeerTransfer

/// Completion scripts, written from the table of commands.
///
/// A peer chooses its own name, so no script lets its shell expand one.
enum Completions {
  /// The hidden command that the scripts run. It reads one file and never waits for the network.
  static let namesCommand = "paired-names"

  static func run(_ arguments: Arguments, _ console: Console) throws -> ExitCode {
    switch arguments.operands[0].description.lowercased() {
    case "bash": console.list(bash)
    case "zsh": console.list(zsh)
    case "fish": console.list(fish)
    default:
      throw Failure.usage("there are no completions for \"\(arguments.operands[0])\"", hint: "try bash, zsh or fish")
    }
    return .success
  }

  static func listPairedNames(_: Arguments, _ console: Console) throws -> ExitCode {
    for peer in try PairedPeer.all() { console.list(printable(peer.name.utf8)) }
    return .success
  }

  private static var commandNames: String { Command.listed.map(\.name).joined(separator: " ") }

  private static var bash: String {
    func offer(_ completion: Option.Completion) -> String {
      switch completion {
      case .nothing: ":"
      case .file: "compopt -o default"
      case .folder: "compopt -o dirnames"
      case .peer: #"_p2pcp_offer "$("$1" \#(namesCommand) 2>/dev/null)""#
      case .command: "_p2pcp_words \(commandNames)"
      case .oneOf(let words): "_p2pcp_words \(words.joined(separator: " "))"
      }
    }
    let cases = Command.listed.flatMap { command in
      command.options.filter { $0.placeholder != nil }.map {
        "\(command.name):\($0.flag):*) \(offer($0.completion)) ;;"
      }
        + [
          "\(command.name):*:-*) _p2pcp_words \(command.options.map(\.flag).joined(separator: " ")) ;;",
          "\(command.name):*) \(offer(command.operands.completion)) ;;",
        ]
    }
    return #"""
      # shellcheck shell=bash
      _p2pcp_offer() {
        local word quoted typed=${COMP_LINE:0:COMP_POINT}
        while IFS= read -r word; do
          # After an open quote a name goes in as it is, unless it would end the quote or be expanded.
          case ${typed%"$current"} in
            *\') [[ $word == *\'* ]] && continue; quoted=$word ;;
            *\") [[ $word == *[\"\$\`\\!]* ]] && continue; quoted=$word ;;
            *) printf -v quoted %q "$word" ;;
          esac
          [[ $word && ${quoted,,} == "${current,,}"* ]] && COMPREPLY+=("$quoted")
        done <<<"$1"
      }
      _p2pcp_words() { _p2pcp_offer "$(printf '%s\n' "$@")"; }
      _p2pcp() {
        local current=$2 previous=$3
        # Bash splits --to=beta into three words.
        [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
        COMPREPLY=()
        if ((COMP_CWORD == 1)); then
          _p2pcp_words \#(commandNames) --help --version
          [[ $current ]] && compopt -o default
          return
        fi
        case ${COMP_WORDS[1]}:$previous:$current in
          \#(cases.joined(separator: "\n    "))
          *) compopt -o default ;;
        esac
      }
      complete -F _p2pcp p2pcp
      """#
  }

  private static var zsh: String {
    func offer(_ completion: Option.Completion) -> String {
      switch completion {
      case .nothing: " "
      case .file: "_files"
      case .folder: "_files -/"
      case .peer: "_p2pcp_peers"
      case .command: "(\(commandNames))"
      case .oneOf(let words): "(\(words.joined(separator: " ")))"
      }
    }
    func escaped(_ text: String) -> String { text.map { "[]:".contains($0) ? "\\\($0)" : "\($0)" }.joined() }
    let cases = Command.listed.map { command in
      let options = command.options.flatMap { option in
        let value = option.placeholder.map { ":\($0):\(offer(option.completion))" }
        return option.spellings.map {
          "'*\($0)\(value == nil ? "" : "=")[\(escaped(command.help(for: option)))]\(value ?? "")'"
        }
      }
      let most = command.operands.count.upperBound
      let operands = most == 0 ? [] : ["'\(most > 1 ? "*" : ""):argument:\(offer(command.operands.completion))'"]
      return "\(command.name)) _arguments -s -S \\\n      \((options + operands).joined(separator: " \\\n      ")) ;;"
    }
    return #"""
      #compdef p2pcp
      _p2pcp_peers() {
        local -a names=(${(f)"$(p2pcp \#(namesCommand) 2>/dev/null)"})
        compadd -M 'm:{a-zA-Z}={A-Za-z}' -a names
      }
      _p2pcp() {
        if ((CURRENT == 2)); then
          local -a choices=(
            \#(Command.listed.map { "'\($0.name):\($0.summary ?? "")'" }.joined(separator: "\n      "))
          )
          if [[ $PREFIX == -* ]]; then compadd -- --help --version; else _describe command choices || _files; fi
          return
        fi
        shift words
        ((CURRENT--))
        case $words[1] in
          \#(cases.joined(separator: "\n    "))
          *) _files ;;
        esac
      }
      if [[ $funcstack[1] == _p2pcp ]]; then _p2pcp "$@"; else compdef _p2pcp p2pcp; fi
      """#
  }

  private static var fish: String {
    func offer(_ completion: Option.Completion) -> String {
      switch completion {
      case .nothing: "-f"
      case .file: "-F"
      case .folder: "-f -a '(__fish_complete_directories)'"
      case .peer: "-f -a '(p2pcp \(namesCommand) 2>/dev/null)'"
      case .command: "-f -a '\(commandNames)'"
      case .oneOf(let words): "-f -a '\(words.joined(separator: " "))'"
      }
    }
    let lines = Command.listed.flatMap { command in
      let start = "complete -c p2pcp -n '__p2pcp_runs \(command.name)'"
      return [
        "complete -c p2pcp -n __fish_use_subcommand -f -a \(command.name) -d '\(command.summary ?? "")'",
        "\(start) \(offer(command.operands.completion))",
      ]
        + command.options.map { option in
          let letter = option.letter.map { " -s \($0)" } ?? ""
          let value = option.placeholder == nil ? "" : " -r \(offer(option.completion))"
          return "\(start) -l \(option.name)\(letter)\(value) -d '\(command.help(for: option))'"
        }
    }
    return """
      function __p2pcp_runs
        set -l words (commandline -opc)
        test "$words[2]" = $argv[1]
      end
      complete -c p2pcp -n __fish_use_subcommand -l help -l version
      \(lines.joined(separator: "\n"))
      """
  }
}
