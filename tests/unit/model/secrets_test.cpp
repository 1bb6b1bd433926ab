#include "model/secrets/secrets.h"

#include <gtest/gtest.h>

#include "base/text/text.h"

namespace gpuprof {
namespace {

using CommandWords = std::vector<std::string>;

std::string with_each_marked(std::string_view text, bool keeps_secret) {
  std::string out;
  for (size_t open = 0; (open = text.find("«")) != std::string_view::npos;) {
    const size_t close = text.find("»");
    out += text.substr(0, open);
    out += keeps_secret ? text.substr(open + 2, close - open - 2) : kRedacted;
    text.remove_prefix(close + 2);
  }
  return out + std::string(text);
}

/// Just what is «marked» must go: as it stands, and from within one and two more scripts.
void expect_blanked(CommandWords marked) {
  for (int depth = 0; depth < 3; ++depth) {
    CommandWords given;
    CommandWords wanted;
    for (const std::string& word : marked) {
      given.push_back(with_each_marked(word, true));
      wanted.push_back(with_each_marked(word, false));
    }
    EXPECT_EQ(blank_secrets(given), wanted);
    EXPECT_EQ(blank_secrets(wanted), wanted);
    for (std::string& word : marked) word = shell_quote(word);
    marked = {"bash", "-c", join(marked, " ")};
  }
}

TEST(Secrets, OptionsAndVariables) {
  expect_blanked({"app", "db.password=«a b;c»", "--accessToken", "«x1»", "--APIKey=«x2»", "n=1"});
  expect_blanked({"env", "PGPASSWORD=«x»", "MYSQL_PWD=«y»", "+wandb.api_key=«z»", "psql"});
  expect_blanked({"srun", "--export=A=1,HF_TOKEN=«x,y»,B=2", "--env=SECRET=«a b»", "app"});
  expect_blanked({"app", "Server=h;Password=«x»;Db=y", "-Dtrust.password=«y»"});
  expect_blanked({"app", "--api-key-value", "«x»", "--hf-token-value=«y»", "RABBITMQ_PASS=«z»"});
  expect_blanked({"app", "--dbpass", "«x»", "--wandbkey", "«y»", "GITHUB_PAT=«z»"});
  expect_blanked({"app", "--opts", "db.password", "«x»", "server.key", "1", "w={n:1,api_key:«y»}"});
  expect_blanked({"login", "«hf_" + std::string(34, 'a') + "»"});
}

TEST(Secrets, InScripts) {
  expect_blanked({"bash", "-c", "HF_TOKEN=«x» python a.py --api-key «y» --lr 3; echo done"});
  expect_blanked({"sh", "-ec", "export KEY=\"«a b»\" && env AUTH='«c;d»' app|tee log"});
  expect_blanked({"sh", "-c", R"(sh -c "app --token \"«a b»\" -v" > out)"});
  expect_blanked({"sh", "-c", "# don't\napp --password \\\n «a\\ b» --auth\nnext"});
  expect_blanked({"sh", "-c", "--", "TOKEN=«x» app --key «-abcdefghijklmnopqrstuvwxyz» --auth -v"});
  expect_blanked({"python", "-c", "os.environ['HF_TOKEN'] = '«x»'; f(use_auth=True)"});
  expect_blanked({"sh", "-c", "HF_TOKEN=$(echo «x») app --key $(printf -- «y») -v; echo done"});
  expect_blanked({"ssh", "host", "TOKEN=«x» app"});
  expect_blanked({"sbatch", "--wrap=TOKEN=«x» app"});
  expect_blanked(
      {"python", "-c", "login(token=\"«x»\", n=3); api_key = '«y»'; e['HF_TOKEN']='«z»'"});
}

TEST(Secrets, InUrls) {
  expect_blanked({"app", "postgres://me:«p@ss»@db:5432/x", "--repo=https://«abc»@host/r.git"});
  expect_blanked({"curl", "--user=me:«x»", "-u", "me:«123456»", "postgres://u:«pa$s/x»@h"});
  expect_blanked({"app", "s3://id:«a/b»@bucket/k", "redis://:«x»@h", "https://«t»:@h"});
  expect_blanked({"app", "https://h/f?v=1&sig=«a%2F»&X-Amz-Signature=«b»&n=2", "h/?token=«c»"});
  expect_blanked({"sh", "-c", "curl -u me:«x» 'https://h/?access_token=«y»&a=1' | sh"});
}

TEST(Secrets, InHeadersAndJson) {
  expect_blanked({"curl", "-H", "Authorization: Bearer «x.y»", "--header=X-Api-Key:«z»", "url"});
  expect_blanked({"sh", "-c", "curl -H \"Cookie: «a=1; b=2»\" url"});
  expect_blanked(
      {"app", R"({"api_key": "«a\"b»","n":1,"db":{"password":«123»},"api_keys":["«c»"]})"});
  expect_blanked({"sh", "-c", R"(app "{\"Authorization\": \"«Bearer x»\", \"n\": 1}")"});
  expect_blanked(
      {"app", "{'token': '«x»', 'n': 1}", R"(["--token","«y»"])", "{password: «z», n: 1}"});
}

TEST(Secrets, HarmlessWordsStay) {
  expect_blanked({"app",
                  "--max-tokens",
                  "9",
                  "--tokenizer",
                  "gpt2",
                  "monkey=1",
                  "--keyframe",
                  "5",
                  "--pad_token_id=0",
                  "model.key_dim=64",
                  "--forward-pass",
                  "2",
                  "PWD=/home",
                  "--password-file",
                  "/run/p",
                  "--auth",
                  "--verbose",
                  "auth:8080",
                  "--author",
                  "me"});
  expect_blanked({"app", "ssh://git@host/r", "https://h:80/@me?page=2", "git@host:a/b", "",
                  R"({"max_tokens": 5, "auth": {"user": "me"}, "token": null})",
                  "it's a key point"});
  expect_blanked({"app", "--moe-token-dispatcher-type", "a", "--input-key", "b", "--bypass", "c",
                  "data.prompt_key=d", "--token-dropout", "0.1", "--user=1000:1000",
                  "key_value=2"});
  expect_blanked({"sh", "-c", "app --api-key $api_key http://h:$PORT/@me"});
  expect_blanked({"sh", "-c", "app --api-key $KEY --token \"${T}\" && KEY=$(cat k) TOKEN= app"});
}

TEST(Secrets, AllowedVariablesAreBlankedToo) {
  EXPECT_EQ(allowed_variables({{"NCCL_PROXY", "http://u:pw@h"},
                               {"CUDA_NOTE", "is hunter22"},
                               {"NCCL_authToken", "x"},
                               {"HF_TOKEN", "hunter22"}}),
            (Environment{{"NCCL_PROXY", "http://u:[redacted]@h"}, {"CUDA_NOTE", "is [redacted]"}}));
}

// A quadratic scan of any of these would not end.
TEST(Secrets, LongRepetitiveWords) {
  for (const std::string_view piece : {"a://b:", "key=", "\"key\":[", "'", "\\",
                                       "a=", "?sig=", "x,key=1", "key:", "a", "--key ", "{key:"}) {
    std::string word;
    while (word.size() < 500'000) word += piece;
    EXPECT_EQ(blank_secrets({word, "--", "TOKEN=x"}).back(), "TOKEN=[redacted]");
  }
}

}  // namespace
}  // namespace gpuprof
