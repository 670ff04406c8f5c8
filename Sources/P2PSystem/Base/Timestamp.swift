import CLinux
import Glibc

/// A file's time, to the nanosecond that `Date` would lose.
package struct Timestamp: Hashable, Comparable, Sendable {
  package var seconds: Int64
  package var nanoseconds: UInt32

  package init(seconds: Int64, nanoseconds: UInt32 = 0) { (self.seconds, self.nanoseconds) = (seconds, nanoseconds) }

  package static var now: Timestamp {
    var time = timespec()
    clock_gettime(CLOCK_REALTIME, &time)
    return Timestamp(seconds: Int64(time.tv_sec), nanoseconds: UInt32(time.tv_nsec))
  }

  package static func - (end: Self, start: Self) -> Duration {
    .seconds(end.seconds) - .seconds(start.seconds) + .nanoseconds(Int(end.nanoseconds) - Int(start.nanoseconds))
  }

  /// Nil unless all of the text is a time in UTC in that format of `strptime`.
  package init?(_ text: BytePath, format: String) {
    var parts = tm()
    guard text.withCString({ linux_parse_time($0, format, &parts) }) else { return nil }
    self.init(seconds: Int64(timegm(&parts)))
  }

  package static func < (first: Self, second: Self) -> Bool {
    (first.seconds, first.nanoseconds) < (second.seconds, second.nanoseconds)
  }

  /// As `strftime` spells it, in UTC or in local time. Years outside 0 to 9999 become the nearer of those.
  package func formatted(_ format: String, isLocal: Bool = false) -> String {
    var (time, parts) = (time_t(min(max(seconds, -62_167_219_200), 253_402_300_799)), tm())
    _ = isLocal ? localtime_r(&time, &parts) : gmtime_r(&time, &parts)
    return String(unsafeUninitializedCapacity: 64) { strftime($0.baseAddress!, $0.count, format, &parts) }
  }

  /// In UTC, to the microsecond, which is as much as most parsers take.
  package var rfc3339: String {
    formatted("%4Y-%m-%dT%H:%M:%S.") + String(1_000_000 + nanoseconds / 1000).dropFirst() + "Z"
  }
}
