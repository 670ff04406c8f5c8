import TestSupport
import Testing

/// The programs that people run in a watched tree.
@Suite(.takesTurns) struct WatchedPrograms {
  private let site: Site

  init() throws {
    site = try Site()
    try site.write("tree/a")
  }

  @Test(arguments: [
    "vim.tiny -u NONE -N -es -c 'set backupcopy=yes' -c 's/$/+/' -c wq a",
    "vim.tiny -u NONE -N -es -c 'set backupcopy=no writebackup backupskip=' -c 's/$/+/' -c wq a", "sed -i 's/$/+/' a",
  ])
  func anEditorsFileIsNeverEmptyOrMissing(save: String) async throws {
    let watcher = try await site.watchLocally("--delete")
    try await watcher.change("cd tree; for i in $(seq 20); do \(save); sleep 0.0$((i % 5)); done")
    try site.expectCopy(of: "tree")
    #expect(try site.files.text("inbox/tree/a").hasPrefix("tree/a" + String(repeating: "+", count: 20)))
    let entries = watcher.process.events("entry").filter { $0.text("path") == "tree/a" }
    #expect(entries.filter { $0.text("status") == "deleted" || $0.number("size") == 0 }.isEmpty)
  }

  @Test func gitMovesBetweenDistantCommitsAndRebases() async throws {
    try await site.shell(
      """
      cd tree; git init -qb old; git config user.name Test; git config user.email test@example.com
      fill() { for i in $(seq $1 $2); do mkdir -p d$((i % 9)); echo $3 $i > d$((i % 9))/$i; done; }
      commit() { git add -A; git commit -qm $1; }
      fill 1 150 old; mkdir swap; echo in > swap/inner; commit old
      git checkout -qb topic; for step in 1 2 3 4 5; do echo $step > topic$step; commit step; done
      git checkout -qb new old; git rm -qr 'd*' swap; fill 100 250 new; echo file > swap; commit new
      """)
    let watcher = try await site.watchLocally("--delete")
    for step in ["checkout -q old", "checkout -q new; git checkout -q topic", "rebase -q new", "gc -q"] {
      try await watcher.change("cd tree; git " + step)
      try site.expectCopy(of: "tree")
    }
  }

  @Test func aCompilerThatWritesIntoAnExcludedFolderCausesNoRound() async throws {
    try site.files.write("tree/main.c", "int main(void) { return 0; }\n")
    try site.files.makeFolder("tree/build")
    let watcher = try await site.watchLocally("--delete", "--exclude", "build/")
    try await watcher.catchUp()
    let rounds = watcher.process.events("synced").count
    try await site.shell("cd tree; clang -c main.c -o build/main.o; clang build/main.o -o build/main; sleep 0.3")
    #expect(watcher.process.events("synced").count == rounds)
    #expect(try site.paths(in: "inbox/tree") == ["a", "main.c", "marker"])
  }
}
