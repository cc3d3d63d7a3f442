# spark-image.sh SPARK_HOME JAVA PYTHON IMAGE makes an image of local programs and
# their libraries, with SPARK_HOME and python3 as the official one has them.
set -eu
spark=$1
jre=$("$2" -XshowSettings:properties -version 2>&1 | sed -n 's/^ *java.home = //p')
python=$("$3" -c 'import os, sys; print(os.path.dirname(sys.executable))')/python3
stdlib=$("$3" -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')
tools=$(for tool in bash chmod dirname env ls readlink rm; do ls -d "/usr/bin/$tool" "/bin/$tool" 2>/dev/null || true; done)
{
	printf '%s\n' "$tools" "$python" "$jre/bin/java" "$jre/conf" "$spark/bin" "$spark/python/lib"
	find -L "$jre/lib" -type f ! -name src.zip ! -name ct.sym
	find "$stdlib" \( -name site-packages -o -name test -o -name 'config-*' -o -name __pycache__ \) -prune -o -type f -print
	# Leaving out what a query does not use halves the time of the import.
	find "$spark/jars" -type f | grep -Ev '/(rocksdb|kubernetes|hive-|spark-(hive|connect|mllib)|breeze|spire|derby|vertx|scala-compiler)'
	# The native code inside Spark's jars is linked against these.
	libc=$(ldd "$python" | sed -n 's|^\tlibc.so.6 => \(.*\)/libc.so.6 .*|\1|p')
	printf '%s\n' "$libc/libpthread.so.0" "$libc/libdl.so.2" "$libc/librt.so.1"
	ldd $tools "$python" "$jre/lib/server/libjvm.so" "$jre/lib/libzip.so" "$stdlib"/lib-dynload/*.so | sed -n 's|^\t[^/]*\(/.*\) (0x.*|\1|p'
} | xargs -d '\n' realpath --no-symlinks | sort -u |
	tar --create --dereference --hard-dereference --no-recursion /tmp --recursion --files-from - 2>/dev/null |
	docker import \
		--change "ENV PATH=$(dirname "$python"):$jre/bin:/usr/bin:/bin" \
		--change "ENV SPARK_HOME=$spark" \
		--change 'ENV JAVA_TOOL_OPTIONS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none"' \
		--change 'ENTRYPOINT ["/opt/entrypoint.sh"]' \
		- "$4"
