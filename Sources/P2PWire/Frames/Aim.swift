import P2PSystem

/// What a transfer is for. All but a copy needs `Features.backups`.
package enum Aim: Equatable, Sendable {
  case copy
  /// A new dated folder. With rules, the older ones that those do not keep are then removed.
  case snapshot(keeping: KeepRules?)
  /// A dry run of a mirror that reads all contents from the disks, and tells each `Difference`.
  case verification
}

/// How many snapshots stay: the newest ones, and the newest of so many days, weeks and months.
package struct KeepRules: Equatable, Sendable, Field {
  package var last, daily, weekly, monthly: Int

  package init(last: Int = 0, daily: Int = 0, weekly: Int = 0, monthly: Int = 0) {
    (self.last, self.daily, self.weekly, self.monthly) = (last, daily, weekly, monthly)
  }

  init(from reader: inout FieldReader) throws(Fault) {
    try self.init(last: reader.take(), daily: reader.take(), weekly: reader.take(), monthly: reader.take())
  }

  func write(to writer: inout FieldWriter) { writer.put(last, daily, weekly, monthly) }
}

/// In what a copy is not its source.
package enum Difference: UInt8, Sendable, Field { case missing, extra, contents, kind, attributes }

extension Aim: Field {
  init(from reader: inout FieldReader) throws(Fault) {
    switch try reader.take(UInt8.self) {
    case 1: self = .copy
    case 2: self = try .snapshot(keeping: reader.take())
    case 3: self = .verification
    default: throw reader.unknown(Self.self)
    }
  }

  func write(to writer: inout FieldWriter) {
    switch self {
    case .copy: writer.put(tag: 1)
    case .snapshot(let rules): writer.put(tag: 2, rules)
    case .verification: writer.put(tag: 3)
    }
  }
}
