// Writes to standard error: notes, errors and the progress bar. Thread-safe.
#pragma once

#include <string>
#include <string_view>

namespace tilewise::cli {

// Spells out control characters, so that a name or a file's content cannot drive the terminal.
std::string Printable(std::string_view text);

// Prints "tilewise: KIND: TEXT".
void PrintMessage(std::string_view kind, std::string_view text);

bool CanShowProgress();
void ShowProgress(std::string_view label, double fraction, std::string_view stage);
void HideProgress();

}  // namespace tilewise::cli
