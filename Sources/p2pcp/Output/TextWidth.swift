private import CWideCharacters
import Glibc

/// The user's own locale may be plain C, which knows no widths.
private nonisolated(unsafe) let unicodeLocale = newlocale(1 << LC_CTYPE, "C.UTF-8", nil)

extension String {
  /// The columns that a terminal gives this text.
  var width: Int {
    let former = uselocale(unicodeLocale)
    defer { uselocale(former) }
    return unicodeScalars.reduce(0) { total, scalar in
      // Where terminals differ, too much is the safe guess: this selector may widen a symbol into an emoji.
      let columns = scalar == "\u{FE0F}" ? 1 : Int(wide_character_columns(scalar.value))
      return total + (columns < 0 ? 2 : columns)
    }
  }

  /// Cut to `limit` columns, with an ellipsis to show it.
  func fitted(to limit: Int) -> String {
    guard width > limit else { return self }
    var room = limit - 1
    let kept = prefix { character in
      room -= String(character).width
      return room >= 0
    }
    return limit > 0 ? kept + "…" : ""
  }
}

/// Rows of cells, as lines in which the cells line up.
func columns(_ rows: [[String]], indent: Int = 0) -> [String] {
  let widths = (rows.first ?? []).indices.map { column in rows.map { $0[column].width }.max() ?? 0 }
  return rows.map { row in
    let cells = zip(row, widths).map { $0 + String(repeating: " ", count: $1 - $0.width) }
    var line = String(repeating: " ", count: indent) + cells.joined(separator: "  ")
    while line.last == " " { line.removeLast() }
    return line
  }
}
