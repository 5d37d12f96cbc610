const { workspace } = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");

let client;

exports.activate = () => {
  const command = workspace.getConfiguration("rulelang").get("command");
  client = new LanguageClient("rulelang", { command, args: ["lsp"] }, {
    documentSelector: [{ language: "rulelang" }],
    synchronize: { fileEvents: workspace.createFileSystemWatcher("**/*.rules") },
  });
  return client.start();
};

exports.deactivate = () => client?.stop();
