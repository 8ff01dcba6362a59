// Numbers as text files spell them: "12.", ".45", "+3", "-2.8E2", "1.5D+02", "2.500-120",
// "inf" and "nan".
#pragma once

#include <complex>
#include <optional>
#include <string_view>

namespace tilewise {

// Reads the number at the start of [first, last), correctly rounded. Returns its end, or null.
const char* ScanReal(const char* first, const char* last, char decimal, double& value);

// `text` is one number and nothing else.
std::optional<double> ParseReal(std::string_view text, char decimal);

// "(1.0,2.0)". Both parts need a point, because to an accountant "(1,234)" is −1234.
std::optional<std::complex<double>> ParseFortranComplex(std::string_view text);

// Takes real numbers, Fortran's pairs, and "2j", "1+2j" and "(1+2j)", with i or j.
std::optional<std::complex<double>> ParseComplex(std::string_view text, char decimal);

}  // namespace tilewise
