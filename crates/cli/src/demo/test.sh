# Runs the tests, and writes their results as JUnit XML.
. ./calc.sh
expect() {
    failure=
    [ "$2" = "$3" ] || { failure="<failure message='expected $3, got $2'/>"; status=1; }
    echo "<testcase name='$1'>$failure</testcase>"
}
{
    echo '<testsuite>'
    for file in tests/*.sh; do . "./$file"; done
    echo '</testsuite>'
} > report.xml
exit "${status:-0}"
