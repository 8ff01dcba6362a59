#!/bin/sh
# Prints the definition of PageFiles() for the files that it is given.
set -eu
echo '#include "server/monitor/page_files.h"'
echo 'const std::map<std::string_view, std::string_view>& tilewise::server::PageFiles() {'
echo 'static const auto& files = *new std::map<std::string_view, std::string_view>{'
for file; do
  printf '{"%s", R"embedded(' "${file##*/}"
  cat "$file"
  echo ')embedded"},'
done
echo '}; return files; }'
