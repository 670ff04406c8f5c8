import TestSupport
import Testing

/// A real sshd in a root that holds only busybox, its own files and one login shell.
@Suite(.takesTurns, .needsNamespaces, .needsHelper) struct BareServerTests {
  @Test(arguments: ["dash", "bash", "tcsh", "greeter"])
  func anOrdinaryUserSendsATreeAndGetsItBack(shell: String) async throws {
    let lab = try await Lab()
    let (alpha, beta) = (try await lab.host("alpha"), try await lab.host("beta"))
    try await beta.shell(
      """
      mkdir -p root/bin root/etc root/dev root/run/sshd root/home/ada; cd root
      for program in /bin/busybox /usr/sbin/sshd \(shell == "greeter" ? "" : "/bin/" + shell); do
        cp --parents $program $(ldd $program | grep -o '/[^ ]*') .
      done
      chroot . /bin/busybox --install -s /bin
      printf '#!/bin/sh\\nprintf "Welcome\\\\nto beta"; echo Hello >&2; exec sh "$@"\\n' > bin/greeter; chmod 755 bin/greeter
      printf 'sshd:*:99:99::/run/sshd:/bin/false\\nada:*:1500:1500::/home/ada:/bin/\(shell)\\n' > etc/passwd
      ssh-keygen -q -t ed25519 -N '' -f etc/key; : > dev/null; chown 1500:1500 home/ada; chmod -R a+rX bin lib* usr etc/*.pub
      printf 'HostKey /etc/key\\nAuthorizedKeysFile /etc/key.pub\\nPidFile none\\nStrictModes no\\n' > etc/sshd_config
      """)
    let start = "mount --bind /dev/null root/dev/null; exec chroot root /usr/sbin/sshd -D -e -f /etc/sshd_config"
    try await beta.start(Command(["unshare", "--mount", "sh", "-ec", start])).waitForErrors(containing: "listening")

    try alpha.home.write("tree/large", noise(3.mebibytes))
    try alpha.home.write("tree/sub/small", "text")
    let known = try alpha.home.write("known", beta.address + " " + beta.home.text("root/etc/key.pub"))
    let options = ["-F", "none", "-B", "-i", beta.home["root/etc/key"], "-o", "UserKnownHostsFile=" + known]
    let (helper, login) = (try await Program.helper, "ada@\(beta.address):")
    func copy(_ words: String...) async throws -> Child.Outcome {
      let command = Command.p2pcp(options + words).with { $0.environment["P2PCP_HELPER"] = helper }
      return try await alpha.run(command, within: patience * 3).expect(0)
    }
    #expect(try await copy("tree", login).errors.contains("Sending the helper"))
    #expect(try await !copy(login + "tree", "back/").errors.contains("helper"))
    try expectSame(alpha.home["back/tree"], as: alpha.home["tree"])
    #expect(try await beta.shell("stat -c %u root/home/ada/tree/large") == "1500\n")

    // The root has no /proc, through which an ACL is usually read. Its mask must not become the group's rights.
    try await beta.shell("setfacl --set u::rw,u:99:rw,g::-,o::- root/home/ada/tree/sub/small")
    _ = try await copy(login + "tree/sub/small", "private")
    #expect(try await alpha.shell("stat -c %a private") == "600\n")
    try await alpha.shell("setfacl -m u:99:r private")
    _ = try await copy("-a", "private", login)
    #expect(try await beta.shell("getfacl -n root/home/ada/private").contains("user:99:r--\ngroup::---"))

    // Nor when a file is replaced whose ACL the login cannot read.
    try await beta.shell("cd root/home/ada; echo old > locked; chgrp 1500 locked")
    try await beta.shell("setfacl --set u::rw,u:99:rw,g::-,o::- root/home/ada/locked; chown 99 root/home/ada/locked")
    try await alpha.shell("echo newer > locked; chmod 660 locked")
    _ = try await copy("locked", login)
    #expect(try await beta.shell("stat -c %a root/home/ada/locked") == "600\n")
  }
}
