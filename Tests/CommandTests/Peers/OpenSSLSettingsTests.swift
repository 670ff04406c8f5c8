import TestSupport
import Testing

/// What a machine's `openssl.cnf` may say.
@Suite(.takesTurns) struct OpenSSLSettingsTests {
  let site: Site

  init() throws {
    site = try Site()
    try site.files.write("file", noise(1.mebibytes))
  }

  private func settings(tls: String = "", algorithms: String = "") throws -> String {
    try site.files.write(
      "openssl.cnf",
      """
      openssl_conf = all
      [all]
      ssl_conf = ssl
      alg_section = algorithms
      [ssl]
      system_default = tls
      [tls]
      MinProtocol = TLSv1.2
      \(tls)
      [algorithms]
      \(algorithms)

      """)
  }

  @Test(arguments: [
    "SignatureAlgorithms = RSA+SHA256\nClientSignatureAlgorithms = RSA+SHA256", "Protocol = -TLSv1.3",
    "MaxProtocol = TLSv1.2\nGroups = P-384\nCiphersuites = TLS_AES_256_GCM_SHA384", "RecordPadding = 16384",
    "RequestCAFile = /etc/ssl/certs/ca-certificates.crt", "ClientCAFile = /etc/ssl/certs/ca-certificates.crt",
  ])
  func defaultsForOtherProtocolsDoNotApply(lines: String) async throws {
    let file = try settings(tls: lines)
    let receiver = try await Receiver(site.recv().setting("OPENSSL_CONF", to: file))
    try await site.send(["file"], to: receiver.address).setting("OPENSSL_CONF", to: file).run().expect(0)
    try site.expectCopy(of: "file")
  }

  @Test(arguments: [("CipherString = DEFAULT@SECLEVEL=4", ""), ("", "default_properties = fips=yes")])
  func aFileThatForbidsTheAlgorithmsIsNamed(tls: String, algorithms: String) async throws {
    let (file, nobody) = (try settings(tls: tls, algorithms: algorithms), try ClosedPort())
    for command in [site.recv(), site.send(["file"], to: nobody.address)] {
      try await command.setting("OPENSSL_CONF", to: file).run().expect(1, saying: file, "Ed25519")
    }
  }
}
