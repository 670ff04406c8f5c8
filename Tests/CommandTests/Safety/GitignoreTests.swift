import TestSupport
import Testing

@Suite(.takesTurns) struct GitignoreTests {
  private static let git = "git -c user.name=Ada -c user.email=ada@example.org -c protocol.file.allow=always"
  let site: Site

  init() async throws {
    site = try Site()
    try site.write("repo/sub/code", "repo/sub/.env", "repo/sub/private", "repo/sub/tracked.log", "repo/sub/new.log")
    try await site.shell(
      """
      cd repo; git init -q; printf '.env\\n*.log\\n' > .gitignore; echo private >> .git/info/exclude
      git add -f sub/tracked.log
      """)
  }

  @Test(.bothWays) func theRulesAboveAFolderAndTheIndexCount() async throws {
    try await site.transfer(["repo/sub", "--gitignore"]).expect(0)
    #expect(try site.inbox() == ["sub", "sub/code", "sub/tracked.log"])
  }

  @Test func aMirrorKeepsWhatThoseRulesIgnore() async throws {
    try site.write("inbox/sub/.env", "inbox/sub/theirs.log", "inbox/sub/stale")
    #expect(try await site.mirror("repo/sub", "--gitignore").expect(0).paths("deleted") == ["sub/stale"])
    #expect(try site.files.text("inbox/sub/.env") == "inbox/sub/.env")
  }

  @Test func theFilesThatAWildcardNamesAreJudgedToo() async throws {
    try await site.run("cd repo/sub; p2pcp --gitignore * .env beta:dst/").expect(0, saying: "git ignores it")
    #expect(try site.paths(in: "beta/dst") == ["code", "tracked.log"])
    try await site.transfer(["repo/sub/.env", "--gitignore"]).expect(3, saying: "git ignores it")
  }

  @Test func aSubmoduleHasItsOwnRules() async throws {
    try site.write("module/wanted.log", "module/.gitignore")
    try await site.shell(
      """
      cd module; echo '*.key' > .gitignore; git init -q; git add .; \(Self.git) commit -qm one
      cd ../repo; \(Self.git) submodule -q add ../module module; touch module/new.log module/secret.key
      """)
    try await site.transfer(["repo", "--gitignore"]).expect(0)
    #expect(try site.paths(in: "inbox/repo/module") == [".git", ".gitignore", "new.log", "wanted.log"])
  }

  @Test func aRepositorysSettingsStartNoProgram() async throws {
    try await site.shell("git -C repo config core.fsmonitor 'touch \(site.files["started"]); false'")
    try await site.transfer(["repo", "--gitignore"]).expect(0)
    #expect(site.files.exists("inbox/repo/sub/code") && !site.files.exists("started"))
  }

  @Test(arguments: ["git config core.excludesFile $PWD/../secret", "ln -sf $PWD/../secret .git/info/exclude"])
  func aMirrorIsNotToldAFileThatTheRepositoryNames(setting: String) async throws {
    try site.write("secret", "inbox/repo/stale")
    try await site.shell("cd repo; \(setting)")
    try await site.mirror("repo", "--gitignore").expect(3, saying: "core.excludesFile")
    #expect(site.files.exists("inbox/repo/stale"))
  }

  @Test func anIgnoredFolderIsNoSignOfAFile() async throws {
    try await site.shell("mkdir -p repo/disk/cache; echo cache/ >> repo/.gitignore")
    try site.write("inbox/disk/precious")
    try await site.mirror("repo/disk", "--gitignore").expect(3, saying: "--allow-empty")
    #expect(site.files.exists("inbox/disk/precious"))
  }

  @Test(arguments: ["repo", "repo/sub", "plain"]) func aGitignoreInUTF16IsRefused(source: String) async throws {
    try await site.shell("cp -r repo/sub plain; echo .env | iconv -t UTF-16 | tee plain/.gitignore > repo/.gitignore")
    try await site.transfer([source, "--gitignore"]).expect(3, saying: ".gitignore", "line 1", "UTF-16")
    #expect(try site.inbox() == [])
  }
}
