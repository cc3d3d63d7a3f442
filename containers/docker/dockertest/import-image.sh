# import-image.sh MYSQLD IMAGE makes an image of a local server, a shell and
# their libraries. Like the official image, it has an entrypoint, a port and a
# volume, none of which contend may depend on.
set -eu
mysqld=$1
shell=$(command -v sh)
{
	echo "$mysqld"
	echo "$shell"
	find "$(dirname "$mysqld")/../share" -path '*english/errmsg.sys'
	ldd "$mysqld" "$shell" | sed -n 's|^\t[^/]*\(/.*\) (0x.*|\1|p'
} | xargs -d '\n' realpath --no-symlinks | sort -u |
	tar --create --dereference --hard-dereference --files-from - 2>/dev/null |
	docker import \
		--change "ENV PATH=$(dirname "$mysqld"):$(dirname "$shell")" \
		--change 'ENTRYPOINT ["docker-entrypoint.sh"]' \
		--change 'EXPOSE 3306' \
		--change 'VOLUME /var/lib/mysql' \
		- "$2"
